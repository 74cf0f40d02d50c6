"""Choosing where the files are kept."""

import re
from pathlib import Path

from foldstack.errors import Misconfigured
from foldstack.server.store.artifacts import Artifacts, LocalArtifacts
from foldstack.settings import MEBIBYTE, Settings


def artifact_url(settings: Settings) -> str:
    return (settings.artifact_url or str(settings.store / "artifacts")).removeprefix("file://")


def open_artifacts(settings: Settings) -> Artifacts:
    url = artifact_url(settings)
    if re.match("s3://[^/]*:.*@", url):  # The location is logged, and quoted in errors.
        raise Misconfigured(
            "`FOLDSTACK_ARTIFACT_URL` cannot hold keys. Set `AWS_ACCESS_KEY_ID` and "
            "`AWS_SECRET_ACCESS_KEY`."
        )
    if url.startswith("s3://"):
        from foldstack.server.store.object_storage import ObjectStorage

        return ObjectStorage(url, settings.store / "cache", settings.artifact_cache_mb * MEBIBYTE)
    if "://" in url:
        raise Misconfigured("`FOLDSTACK_ARTIFACT_URL` must be s3://bucket/prefix, or a folder.")
    return LocalArtifacts(Path(url).resolve())

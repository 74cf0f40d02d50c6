"""Every setting. Each is also a FOLDSTACK_* environment variable."""

import os
import re
from base64 import b64decode
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import psutil
from pydantic import (
    AnyHttpUrl,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    TypeAdapter,
    ValidationError,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from foldstack.errors import Misconfigured
from foldstack.field_errors import restated

MEBIBYTE = 1 << 20
_DEFAULT_PORT = 8000
_ITEM = re.compile(r"[^,\s]+")
_SERVICE_LINK = re.compile(r"(tcp|udp|sctp)://\S+:\d+")
_PREFIX = "FOLDSTACK_"
_OF_COMMANDS = ("DEMO", "NO_WORKER", "TO_DATABASE_URL")
# Clients and tests may share the service's environment. It ignores these, so it suggests none.
_OF_OTHERS = ("API_KEY", "DATA_DIR", "SQL_URL", "URL")
# Kubernetes sets these for each Service whose name begins with foldstack.
_OF_A_SERVICE = re.compile(
    r"(\w+_)?(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?)"
)


def _unless_service_link(port: object) -> object:
    """Kubernetes sets FOLDSTACK_PORT to the address of a Service named foldstack.

    The port in it is the Service's, which need not be the container's.
    """
    return _DEFAULT_PORT if isinstance(port, str) and _SERVICE_LINK.fullmatch(port) else port


class Limits(BaseSettings):
    """The settings that hold in Python as well as in the service."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    max_upload_mb: PositiveFloat = 1024
    max_json_mb: PositiveFloat = 64
    max_json_depth: int = Field(32, ge=8, le=128)
    max_columns: PositiveInt = 5000
    max_classes: PositiveInt = 200
    max_members: PositiveInt = 200
    max_evaluate_rows: PositiveInt = 1_000_000
    max_explained_cells: PositiveInt = 200_000

    @classmethod
    def read(cls, **given: Any) -> Self:
        """Read the settings that are not given from the environment."""
        try:
            return cls(**given)
        except ValidationError as error:
            by_variable = [
                {**each, "loc": (f"{_PREFIX}{each['loc'][0]}".upper(),)} for each in error.errors()
            ]
            raise Misconfigured(" ".join(restated(by_variable).values())) from None

    @property
    def max_upload_bytes(self) -> int:
        return int(self.max_upload_mb * MEBIBYTE)

    @property
    def max_json_bytes(self) -> int:
        return int(self.max_json_mb * MEBIBYTE)

    @property
    def max_model_bytes(self) -> int:
        """Python opens any model that the machine can hold, and so any that it has saved."""
        is_set = "max_upload_mb" in self.model_fields_set
        return self.max_upload_bytes if is_set else psutil.virtual_memory().total


class Settings(Limits):
    host: str = "127.0.0.1"
    port: Annotated[int, BeforeValidator(_unless_service_link)] = Field(
        _DEFAULT_PORT, ge=0, le=65535
    )
    workers: PositiveInt = 1
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    store: Path = Path("models")
    database_url: SecretStr | None = None
    artifact_url: str | None = None
    dask_scheduler: str | None = None

    api_keys: SecretStr | None = None
    allow_anonymous: bool = False
    webhook_urls: SecretStr | None = None
    webhook_secret: SecretStr | None = None

    max_queued_jobs: PositiveInt = 100
    max_job_memory_mb: PositiveFloat | None = None
    model_cache_mb: PositiveFloat = 2048
    artifact_cache_mb: PositiveFloat = 10_240
    lease_seconds: float = Field(10, ge=1)

    max_job_seconds: PositiveFloat = 86_400

    monitoring_period_seconds: PositiveInt = 3600
    monitoring_days: PositiveFloat = 90
    remember_days: PositiveFloat = 90
    remember_mb: PositiveFloat = 256

    max_predict_cells: PositiveInt = 100_000_000
    max_reply_numbers: PositiveInt = 10_000_000
    max_explain_seconds: PositiveFloat = 1800
    max_buffered_mb: PositiveFloat = 256
    max_uploading_mb: PositiveFloat = 4096
    heavy_requests: PositiveInt = 2
    max_waiting_requests: PositiveInt = 64
    max_wait_seconds: PositiveFloat = 60
    client_timeout_seconds: PositiveFloat = 20

    def webhooks(self) -> tuple[list[str], list[bytes]]:
        """Return the addresses and the signing keys. No message quotes either."""
        urls, secrets = (
            list(dict.fromkeys(_ITEM.findall(each.get_secret_value() if each else "")))
            for each in (self.webhook_urls, self.webhook_secret)
        )
        try:
            for url in urls:
                TypeAdapter(AnyHttpUrl).validate_python(url)
        except ValueError:
            message = "FOLDSTACK_WEBHOOK_URLS must be http or https addresses, between commas."
            raise Misconfigured(message) from None
        with suppress(ValueError):
            keys = [b64decode(each.removeprefix("whsec_"), validate=True) for each in secrets]
            if not urls or (keys and all(24 <= len(key) <= 64 for key in keys)):
                return urls, keys
        raise Misconfigured(
            "Webhooks are signed, so FOLDSTACK_WEBHOOK_SECRET must be whsec_ and then 24 to 64 "
            "bytes in base64. This makes one: echo whsec_$(openssl rand -base64 32)"
        )

    @classmethod
    def read(cls, **given: Any) -> Self:
        """Also refuse an unknown variable, since a misspelt one could leave the service open."""
        known = [*map(str.upper, cls.model_fields), *_OF_COMMANDS]
        for variable, value in sorted(os.environ.items()):
            name = variable.upper().removeprefix(_PREFIX)
            is_link = name.endswith("_PORT") and _SERVICE_LINK.fullmatch(value)
            is_known = name in (*known, *_OF_OTHERS) or is_link or _OF_A_SERVICE.fullmatch(name)
            if variable.upper().startswith(_PREFIX) and value and not is_known:
                (nearest,) = get_close_matches(name, known, n=1, cutoff=0)
                raise Misconfigured(
                    f"{variable} is not a setting. Did you mean {_PREFIX}{nearest}? "
                    "If not, unset it."
                )
        return super().read(**given)

    @property
    def max_model_bytes(self) -> int:
        return self.max_upload_bytes

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import Server

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance"
CHECKS += ",response_schema_conformance"


@pytest.mark.slow
def test_schemathesis_finds_no_crash_and_no_reply_outside_the_document(tmp_path):
    config = tmp_path / "schemathesis.toml"
    config.write_text('[parameters]\n"query.wait" = 0\n')
    with Server(tmp_path / "store", "--demo", "--no-worker") as server:
        command = [Path(sys.executable).with_name("schemathesis"), "--config-file", config, "run"]
        options = ["--checks", CHECKS, "--max-examples", "30", "--seed", "0"]
        options += ["--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"]
        result = subprocess.run(
            [*command, f"{server.url}/openapi.json", *options],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert result.returncode == 0, result.stdout[-6000:]

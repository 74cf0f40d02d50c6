import re

import pytest

from foldstack.errors import Misconfigured
from foldstack.settings import Settings
from tests.support.server import Process
from tests.support.tools import ROOT


@pytest.mark.parametrize(
    ("value", "port"),
    [("tcp://192.0.2.7:80", 8000), ("tcp://[2001:db8::7]:80", 8000), ("9000", 9000), ("", 8000)],
)
def test_the_address_of_a_kubernetes_service_is_not_taken_for_the_port(monkeypatch, value, port):
    monkeypatch.setenv("FOLDSTACK_PORT", value)
    assert Settings.read().port == port
    assert Settings.read(port=1234).port == 1234


@pytest.mark.parametrize("value", ["eighty", "70000", "-1", "tcp://", "http://localhost:80"])
def test_a_wrong_port_is_an_error(monkeypatch, value):
    monkeypatch.setenv("FOLDSTACK_PORT", value)
    with pytest.raises(Misconfigured, match="FOLDSTACK_PORT"):
        Settings.read()


@pytest.mark.parametrize(
    ("variable", "nearest"),
    [
        ("FOLDSTACK_API_KEYZ", "FOLDSTACK_API_KEYS"),
        ("FOLDSTACK_APIKEYS", "FOLDSTACK_API_KEYS"),
        ("foldstack_max_upload", "FOLDSTACK_MAX_UPLOAD_MB"),
        ("FOLDSTACK_NOWORKER", "FOLDSTACK_NO_WORKER"),
        ("FOLDSTACK_HTTP_PORT", "FOLDSTACK_PORT"),
    ],
)
def test_an_unknown_variable_is_refused_with_the_nearest_name(monkeypatch, variable, nearest):
    monkeypatch.setenv(variable, "hunter2")
    with pytest.raises(Misconfigured, match=rf"^{variable} .* {nearest}\?") as refusal:
        Settings.read()
    assert "hunter2" not in str(refusal.value)


def test_an_unknown_variable_stops_the_server(tmp_path):
    with Process("serve", "--store", tmp_path, port=0, api_keyz="hunter2") as process:
        assert process.process.wait(60) != 0
        assert "FOLDSTACK_API_KEYS?" in process.log()
        assert "hunter2" not in process.log()


@pytest.mark.parametrize("service", ["FOLDSTACK", "FOLDSTACK_API", "FOLDSTACK_DASK_SCHEDULER"])
def test_the_variables_of_a_kubernetes_service_pass(monkeypatch, service):
    address = "tcp://192.0.2.7:80"
    links = {"SERVICE_HOST": "192.0.2.7", "SERVICE_PORT": "80", "SERVICE_PORT_WEB_UI": "80"}
    links |= {"PORT": address, "PORT_80_TCP": address, "PORT_80_TCP_PROTO": "tcp"}
    links |= {"PORT_80_TCP_PORT": "80", "PORT_53_UDP_ADDR": "192.0.2.7"}
    expected = Settings.read()
    for name, value in links.items():
        monkeypatch.setenv(f"{service}_{name}", value)
    assert Settings.read() == expected


def test_every_variable_that_the_project_names_passes(monkeypatch):
    patterns = "service/**/*.py", "docs/**/*.md", "deploy/**/*.y*ml"
    files = [file for pattern in patterns for file in ROOT.glob(pattern)]
    named = {n for file in files for n in re.findall(r"FOLDSTACK_(\w*[A-Z])\b", file.read_text())}
    others = named - set(map(str.upper, Settings.model_fields))
    assert {"URL", "DEMO"} <= others
    expected = Settings.read()
    for name in others:
        monkeypatch.setenv(f"FOLDSTACK_{name}", "1")
    assert Settings.read() == expected

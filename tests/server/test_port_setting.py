import pytest

from foldstack.errors import Misconfigured
from foldstack.settings import Settings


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

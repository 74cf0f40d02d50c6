"""The commands that ask the service about itself."""

from typing import TYPE_CHECKING, Any

from foldstack.cli import display

if TYPE_CHECKING:
    from foldstack.client.client import Client


def algorithms(client: "Client") -> Any:
    """List the algorithms that a recipe can use. --json gives each one's parameters.

    Example: foldstack algorithms --json
    """
    return _catalogue(client, "/algorithms")


def presets(client: "Client") -> Any:
    """List the named recipes.

    Example: foldstack presets
    """
    return _catalogue(client, "/presets")


def tasks(client: "Client") -> Any:
    """List the tasks, and the metrics that each can optimise.

    Example: foldstack tasks
    """
    rows = [(name, ", ".join(task["objectives"])) for name, task in client.connection.tasks.items()]
    display.show_table(("Task", "Metrics"), rows)
    return list(client.connection.tasks.values())


def health(client: "Client") -> Any:
    """Check that the service is alive and ready. The exit status is 1 if not.

    Example: foldstack health --url http://127.0.0.1:8000
    """
    found = {state: client.connection.get(f"/health/{state}") for state in ("live", "ready")}
    display.say(f"The service at {client.connection.url} is ready.")
    return found


def metrics(client: "Client") -> Any:
    """Print the service's Prometheus metrics.

    Example: foldstack metrics
    """
    from prometheus_client.parser import text_string_to_metric_families

    text = client.connection.get("/metrics")
    if not display.is_silent():
        print(text, end="")
    samples = (each for family in text_string_to_metric_families(text) for each in family.samples)
    return [{"name": each.name, "labels": each.labels, "value": each.value} for each in samples]


def _catalogue(client: "Client", path: str) -> Any:
    found = client.connection.get(path)["items"]
    display.show_table(("Name", "Description"), [(e["name"], e["description"]) for e in found])
    return found

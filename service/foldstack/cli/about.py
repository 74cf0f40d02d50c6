"""The commands that ask the service about itself."""

from typing import Any

from foldstack.cli import display
from foldstack.cli.connection import Connection


def algorithms(service: Connection) -> Any:
    """List what a recipe may hold. --json gives each one's parameters.

    Example: foldstack algorithms --json
    """
    return _catalogue(service, "/algorithms")


def presets(service: Connection) -> Any:
    """List the named recipes.

    Example: foldstack presets
    """
    return _catalogue(service, "/presets")


def tasks(service: Connection) -> Any:
    """List what can be predicted, and the metrics that can be optimised.

    Example: foldstack tasks
    """
    rows = [(name, ", ".join(task["objectives"])) for name, task in service.tasks.items()]
    display.show_table(("Task", "Metrics"), rows)
    return list(service.tasks.values())


def health(service: Connection) -> Any:
    """Check that the service is alive and ready. The exit status is 1 if not.

    Example: foldstack health --url http://127.0.0.1:8000
    """
    found = {state: service.get(f"/health/{state}") for state in ("live", "ready")}
    display.say(f"The service at {service.url} is ready.")
    return found


def metrics(service: Connection) -> Any:
    """Print the service's Prometheus metrics.

    Example: foldstack metrics
    """
    from prometheus_client.parser import text_string_to_metric_families

    text = service.get("/metrics")
    if not service.wants_json:
        print(text, end="")
    samples = (each for family in text_string_to_metric_families(text) for each in family.samples)
    return [{"name": each.name, "labels": each.labels, "value": each.value} for each in samples]


def _catalogue(service: Connection, path: str) -> Any:
    found = service.get(path)["items"]
    display.show_table(("Name", "Description"), [(e["name"], e["description"]) for e in found])
    return found

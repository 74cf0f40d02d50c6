"""The commands that move a model out of a service and into one."""

import json
import shutil
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from typer import Argument, Option

from foldstack.cli.options import LOCAL, AsJson, Key, Url


def export_model(
    model: Annotated[str, Argument(help="Such as churn, churn:3 or churn@production.")],
    output: Annotated[Path | None, Option(help="[default: NAME-VERSION.foldstack]")] = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Write a model to a .foldstack file."""
    from foldstack.cli import connection, display

    service = connection.Connection(url, key)
    with service.download("GET", f"/models/{quote(model, safe=':@')}/export") as (file, model_id):
        output = output or Path(quote(model_id.replace(":", "-"), safe="") + ".foldstack")
        with output.open("wb") as destination:
            shutil.copyfileobj(file, destination)
    if as_json:
        print(json.dumps({"model_id": model_id, "file": str(output)}))
    else:
        display.say(f"Exported {model_id} to {output}.")


def import_model(
    file: Annotated[Path, Argument(help="A .foldstack file.")],
    name: Annotated[str | None, Option(help="[default: the name in the file]")] = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Store a .foldstack file as the next version of a model."""
    from foldstack.cli import connection, display

    with connection.form(file, None, name=name) as request:
        model = connection.Connection(url, key).call("POST", "/models", **request)
    if as_json:
        print(json.dumps(model))
    else:
        display.say(f"Imported {file} as {model['id']}.")

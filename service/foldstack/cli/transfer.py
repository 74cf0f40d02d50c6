"""The commands that move a model's files out of a service and into one."""

import json
import shutil
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from typer import Argument, Option

from foldstack.cli.options import LOCAL, AsJson, Key, Url

Reference = Annotated[str, Argument(help="Such as churn, churn:3 or churn@production.")]


def export_model(
    model: Reference,
    output: Annotated[Path | None, Option(help="[default: NAME-VERSION.foldstack]")] = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Write a model to a .foldstack file."""
    _download(model, "export", ".foldstack", output, as_json, url, key)


def out_of_fold(
    model: Reference,
    output: Annotated[Path | None, Option(help="[default: NAME-VERSION-out-of-fold.csv]")] = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Write the answers for a model's training rows, from fits that had not seen them, as CSV."""
    _download(model, "out-of-fold", "-out-of-fold.csv", output, as_json, url, key)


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
        display.warn(warning["message"] for warning in model["warnings"])
        display.say(f"Imported {file} as {model['id']}.")


def _download(
    model: str,
    part: str,
    ending: str,
    output: Path | None,
    as_json: bool,
    url: str,
    key: str | None,
) -> None:
    from foldstack.cli import connection, display

    path = f"/models/{quote(model, safe=':@')}/{part}"
    with connection.Connection(url, key).download("GET", path) as (file, model_id):
        output = output or Path(quote(model_id.replace(":", "-"), safe="") + ending)
        with output.open("wb") as destination:
            shutil.copyfileobj(file, destination)
    if as_json:
        print(json.dumps({"model_id": model_id, "file": str(output)}))
    else:
        display.say(f"Wrote {output} from {model_id}.")

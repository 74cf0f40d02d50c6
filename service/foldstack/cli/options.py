"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

File = Annotated[Path, Argument(help="A table: CSV, Excel, Parquet or JSON.")]
Url = Annotated[str, Option(envvar="FOLDSTACK_URL", help="The service.")]
Key = Annotated[
    str | None, Option(envvar="FOLDSTACK_API_KEY", show_envvar=True, help="An API key.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Reading = Annotated[
    list[str] | None, Option("--read", metavar="OPTION=VALUE", help="Such as header_row=0.")
]

LOCAL = "http://127.0.0.1:8000"

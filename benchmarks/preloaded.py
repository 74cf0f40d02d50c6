"""What the fork server of `benchmarks.forking` loads once, for every process that it starts."""

from importlib import import_module

from foldstack.process import limit_library_threads, loading_libraries

MODULES = [
    "foldstack.cli",
    "foldstack.server.serve",
    "foldstack.server.http.app",
    "foldstack.server.operations.jobs",
    "foldstack.server.operations.submit",
    "alembic.command",
    "sqlalchemy.dialects.sqlite",
    "uvloop",
    "anyio._backends._asyncio",
    "anyio._core._sockets",
    "pyarrow.pandas_compat",
    "benchmarks.kills",
]

limit_library_threads()
with loading_libraries():
    for module in MODULES:
        import_module(module)
    import_module("foldstack.training.process").prepare()
    import_module("chardet").detect("déjà vu".encode("latin-1"))  # Its first use loads its models.

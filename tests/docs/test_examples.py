import runpy

import pytest

from tests.support.tools import ROOT


@pytest.mark.parametrize(("name", "count"), [("customers", 7), ("demand", 3), ("shop", 4)])
def test_the_example_tables_are_what_their_script_writes(tmp_path, name, count):
    folder = ROOT / "examples" / name
    runpy.run_path(folder / "generate.py")["write"](tmp_path)
    written, kept = (
        {path.name: path.read_bytes() for path in each.glob("*.csv")} for each in (tmp_path, folder)
    )
    assert len(kept) == count
    assert [name for name in kept | written if kept.get(name) != written.get(name)] == []

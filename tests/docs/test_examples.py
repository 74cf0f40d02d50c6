import runpy

from tests.support.tools import ROOT


def test_the_tutorials_tables_are_what_their_script_writes(tmp_path):
    folder = ROOT / "examples/customers"
    runpy.run_path(folder / "generate.py")["write"](tmp_path)
    written, kept = (
        {path.name: path.read_bytes() for path in each.glob("*.csv")} for each in (tmp_path, folder)
    )
    assert len(kept) == 7
    assert [name for name in kept | written if kept.get(name) != written.get(name)] == []

"""The interface from real scripts and a real notebook."""

import signal
import subprocess
import sys

import nbformat
import psutil
import pytest
from nbclient import NotebookClient

from tests.support.samples import QUICK, SLOW, mixed
from tests.support.server import gone


@pytest.fixture
def script(tmp_path):
    mixed(400).to_csv(tmp_path / "table.csv", index=False)

    def write(text):
        (tmp_path / "script.py").write_text(text)
        return {"args": [sys.executable, "script.py"], "cwd": tmp_path, "text": True}

    return write


@pytest.mark.slow
def test_the_callers_process_is_left_as_it_was(script):
    text = f"""
import logging, os, signal, sys, warnings
import foldstack, pandas, threadpoolctl
foldstack.train
def state():
    blas = [each["num_threads"] for each in threadpoolctl.threadpool_info()]
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return dict(os.environ), os.nice(0), handlers, logging.root.handlers[:], min(blas)
before = state()
foldstack.train("table.csv", target="y", recipe={QUICK}).save("model.foldstack")
foldstack.load("model.foldstack").predict(pandas.read_csv("table.csv"))
assert state() == before
heavy = {{"sklearn", "lightgbm", "fastapi", "starlette", "uvicorn", "sqlalchemy"}}
print(heavy & set(sys.modules), sorted(os.listdir()))
"""
    result = subprocess.run(**script(text), capture_output=True)
    assert result.stdout == "set() ['model.foldstack', 'script.py', 'table.csv']\n", result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_ctrl_c_stops_the_work_and_so_does_the_callers_death(script, number):
    text = f"""
import foldstack, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    foldstack.train("table.csv", target="y", recipe={SLOW})
except KeyboardInterrupt:
    print(input("interrupted "))
"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(**script(text), **pipes) as caller:
        assert any("fitting" in line for line in caller.stderr)
        helpers = psutil.Process(caller.pid).children()
        caller.send_signal(number)
        assert helpers
        assert gone(helpers)
        output, _ = caller.communicate("and still here\n")
    assert output == ("interrupted and still here\n" if number == signal.SIGINT else "")


@pytest.mark.slow
def test_a_notebook_shows_progress_and_the_report(tmp_path):
    mixed(400).to_csv(tmp_path / "table.csv", index=False)
    code = (
        "import foldstack; foldstack.train('table.csv', 'y', preset='fast').evaluate('table.csv')"
    )
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    *streams, result = notebook.cells[0].outputs
    assert "fitting" in "".join(stream.text for stream in streams)
    assert "Are the differences real?" in result.data["text/html"]

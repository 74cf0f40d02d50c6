"""Reading the manual's code blocks, and running a page's blocks as its reader would.

Every `python` and `sh` block is run, unless the line before it is a comment such as this:

    <!-- Not run: it needs a Docker engine. See tests/test_deployment_files.py::test_compose -->

A command that is meant to fail ends with `# exits with 3`, or for curl `# answers 422`.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tests.support.server import environment
from tests.support.tools import PATH, ROOT

PAGES = ["README.md", *sorted(str(each.relative_to(ROOT)) for each in ROOT.glob("docs/**/*.md"))]
CODE = {"python", "sh"}

_FENCE = re.compile(
    r"^(?: *<!-- Not run: (?P<excuse>[^\n]*) -->\n+)?"
    r"(?P<indent> *)(?P<fence>```+|~~~+)(?P<language>[^\n]*)\n(?P<code>.*?)^ *(?P=fence) *$",
    re.MULTILINE | re.DOTALL,
)
_FAILING = re.compile(
    r"^((?:.*\\\n)*[^#\n].*?) +# (?:.* )?(exits with|answers) (\d+)\b.*$", re.MULTILINE
)
_SERVER = re.compile(r"(localhost|127\.0\.0\.1):8000")
_HOST = re.compile(r"\b(?:https?|postgresql|tcp)://(?:[^@/\s]*@)?([^:/\s'\"]+)")
_SEPARATOR = "\0"

_PYTHON = f"""
def _shell(code):
    import os, subprocess
    subprocess.run(["bash", "-c", code], check=True)
    with open(os.environ["EXPORTED"]) as file:
        exported = dict(each.split("=", 1) for each in file.read().split("\\0")[:-1])
    for name in os.environ.keys() - exported.keys():
        del os.environ[name]
    os.environ.update(exported)

def _done():
    import sys
    for stream in (sys.stdout, sys.stderr):
        print(end={_SEPARATOR!r}, file=stream, flush=True)
"""
# `foldstack serve` would never return, so it is ended once it listens, on a port of its own.
_SHELL = """
set -euo pipefail
curl() { command curl --fail-with-body --silent --show-error "$@"; }
foldstack() {
  [ "$1" = serve ] || { command foldstack "$@"; return; }
  env foldstack "$@" --host 127.0.0.1 --port 0 --store "$(mktemp -d -p .)" >serve.log 2>&1 &
  until grep -qs '"url"' serve.log; do kill -0 $! || { cat serve.log; return 1; }; sleep 0.1; done
  kill $!; wait $! || true; rm serve.log
}
exits() {
  local status=0
  eval "$2" || status=$?
  [ $status = "$1" ] || { echo "The exit status was $status, and not $1." >&2; return 1; }
}
answers() { { exits 22 "$2" 2>&1 >&3 | grep "error: $1" >&2; } 3>&1; }
"""


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    code: str
    excuse: str | None

    @property
    def is_run(self):
        return self.language in CODE and not self.excuse


@dataclass(frozen=True)
class Output:
    code: str
    stdout: str
    stderr: str


class Outputs(list):
    def of(self, text, position=0):
        """What a block printed. It is the first, or another, of the blocks that hold the text."""
        return [each.stdout for each in self if text in each.code][position]


def blocks_of(text):
    return [
        Block(
            text.count("\n", 0, found.start("fence")) + 1,
            found["language"].strip(),
            textwrap.dedent(found["code"]),
            found["excuse"],
        )
        for found in _FENCE.finditer(text)
    ]


def run(blocks, folder, url, addresses=None):
    """Run the blocks as one script. Later blocks see earlier ones' names and exported variables."""
    blocks = [each for each in blocks if each.is_run]
    steps = [_step(each, url, addresses or {}) for each in blocks]
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "page.py").write_text(_PYTHON + "".join(f"\n{each}\n_done()\n" for each in steps))
    path = os.pathsep.join([str(Path(sys.executable).parent), PATH])
    own = {"PATH": path, "EXPORTED": str(folder / ".exported"), "COLUMNS": "100"}
    with (
        (folder / ".stdout").open("w") as stdout,
        (folder / ".stderr").open("w") as stderr,
        subprocess.Popen(
            [sys.executable, "page.py"],
            cwd=folder,
            env=environment(url=url) | own,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        ) as script,
    ):
        try:
            script.wait(timeout=600)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(script.pid, signal.SIGKILL)
    streams = [(folder / name).read_text().split(_SEPARATOR) for name in (".stdout", ".stderr")]
    outputs = Outputs(map(Output, [each.code for each in blocks], *streams))
    for each in outputs:  # pytest shows this if the test fails, or with -s.
        print(f"{'-' * 100}\n{each.code}--- stdout\n{each.stdout}--- stderr\n{each.stderr}")
    assert script.returncode == 0, f"The block at line {blocks[len(outputs) - 1].line} failed."
    return outputs


def _step(block, url, addresses):
    code = _SERVER.sub(url.removeprefix("http://"), block.code)
    for shown, real in addresses.items():
        code = code.replace(shown, real)
    outside = set(_HOST.findall(code)) - {"127.0.0.1"}
    assert not outside, f"The block at line {block.line} would reach {outside}."
    if block.language == "python":
        return code
    code = _FAILING.sub(lambda m: f"{m[2].split()[0]} {m[3]} {shlex.quote(m[1])}", code)
    script = f'{_SHELL}{code}\nenv -0 >"$EXPORTED"'
    return f"_shell({script!r})"

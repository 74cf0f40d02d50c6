"""Load from wrk, rotating through a list of request bodies."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

_SCRIPT = """
local requests, turn = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(summary, latency)
  local errors = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(50) / 1000,
        latency:percentile(99) / 1000, errors.status + errors.timeout + errors.read + errors.write)
end
"""


@dataclass
class Load:
    per_second: float
    median_ms: float
    p99_ms: float


def run_load(url, bodies, connections, seconds):
    with tempfile.TemporaryDirectory() as folder:
        script, lines = Path(folder, "rotate.lua"), Path(folder, "bodies")
        script.write_text(_SCRIPT)
        lines.write_text("".join(json.dumps(body) + "\n" for body in bodies))
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", script]
        output = subprocess.check_output(["wrk", *options, url, "--", lines], text=True)
    *figures, errors = map(float, output.splitlines()[-1].split())
    assert not errors, output
    return Load(*figures)

"""Print the seconds that featuretools takes for a task. It runs in its own environment."""

import json
import sys
import time
import warnings
from pathlib import Path

import featuretools
import pandas as pd

warnings.simplefilter("ignore")
folder, task = Path(sys.argv[1]), json.loads(sys.argv[2])
main = pd.read_csv(folder / task["file"], parse_dates=[task["time_column"]])
frames = {each["name"]: pd.read_csv(folder / each["file"]) for each in task["related"]}
(entity,) = (each for each in task["related"] if "time_column" not in each)

started, tables, key = time.perf_counter(), featuretools.EntitySet(), entity["on"]
tables.add_dataframe(frames[entity["name"]], entity["name"], index=key)
for each in (each for each in task["related"] if each is not entity):
    own = frames[each["name"]].astype({each["time_column"]: "datetime64[ns]"})
    tables.add_dataframe(own, each["name"], "row", make_index=True, time_index=each["time_column"])
    tables.add_relationship(entity["name"], key, each["name"], each["on"])
matrix, _ = featuretools.dfs(
    entityset=tables,
    target_dataframe_name=entity["name"],
    cutoff_time=main[[key, task["time_column"]]].set_axis([key, "time"], axis=1),
    include_cutoff_time=False,
    max_depth=1,
)
print(json.dumps({"seconds": time.perf_counter() - started, "features": matrix.shape[1]}))

"""The benchmark tables, and the one way in which they are split for every contestant."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split


@dataclass
class Table:
    name: str
    target: str
    frame: pd.DataFrame

    def split(self, seed=0, test_size=0.3):
        labels = self.frame[self.target]
        return train_test_split(self.frame, test_size=test_size, stratify=labels, random_state=seed)


def load_tables(data: Path, names=None):
    """The tables that the manifests under `data` list, in the order of `names`."""
    found = {
        entry["name"]: (folder, entry)
        for folder in (data / "open", data / "papers")
        for entry in json.loads((folder / "manifest.json").read_text())
    }
    for name in names or pd.read_csv(data / "peers.csv").dataset.unique():
        folder, entry = found[name]
        frame = pd.read_csv(folder / entry["file"]).drop(columns=entry["drop"])
        frame[entry["target"]] = frame[entry["target"]].astype(str)
        yield Table(name, entry["target"], frame)

"""The benchmark tables, and the one way in which they are split for every contestant."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

FOLDERS = ("open", "papers", "text", "regression", "large", "packaged")
TRIVIAL = ("mushroom",)  # Every model gets all of it right.


@dataclass
class Table:
    name: str
    target: str
    frame: pd.DataFrame
    task: str = "classification"

    def split(self, seed=0, test_size=0.3):
        labels = self.frame[self.target] if self.task == "classification" else None
        return train_test_split(self.frame, test_size=test_size, stratify=labels, random_state=seed)


def entries(data: Path):
    return {
        entry["name"]: (folder, entry)
        for folder in (data / name for name in FOLDERS)
        if folder.exists()
        for entry in json.loads((folder / "manifest.json").read_text())
    }


def names_of(data: Path, held_out: bool):
    """Of the tables without text that are held out, or of those that may be tuned on."""
    return [
        name
        for name, (folder, entry) in entries(data).items()
        if folder.name != "text"
        and name not in TRIVIAL
        and entry.get("held_out", folder.name == "regression") == held_out
    ]


def held_out_classes(data: Path):
    found = entries(data)
    return [name for name in names_of(data, True) if found[name][1]["task"] == "classification"]


def load_tables(data: Path, names=None):
    """The tables that the manifests under `data` list, in the order of `names`."""
    found = entries(data)
    for name in names or pd.read_csv(data / "peers.csv").dataset.unique():
        folder, entry = found[name]
        frame = pd.read_csv(folder / entry["file"]).drop(columns=entry["drop"])
        if (task := entry.get("task", "classification")) == "classification":
            frame[entry["target"]] = frame[entry["target"]].astype(str)
        yield Table(name, entry["target"], frame, task)

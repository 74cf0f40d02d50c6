"""Searching files for values that must not be in them."""

import io
import json
import re
import zipfile

import numpy as np
import pyarrow.parquet as pq


def opened(path):
    """A model file's document as text, with any texts in hexadecimal spelt out, and its arrays."""
    with zipfile.ZipFile(path) as archive:
        text = json.dumps(json.loads(archive.read("model.json")), ensure_ascii=False)
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        arrays = [np.load(io.BytesIO(archive.read(name))) for name in names]
    packed = re.findall('"((?:[0-9a-f]{2})+)"', text)
    return "\n".join([text, *(bytes.fromhex(p).decode(errors="ignore") for p in packed)]), arrays


def numbers_in(path):
    text, arrays = opened(path)
    written = np.array(re.findall(r"-?[0-9]+\.[0-9]+(?:e[-+]?[0-9]+)?", text), float)
    numbers = np.concatenate([written, *(a.ravel() for a in arrays if a.dtype.kind == "f")])
    return np.unique(numbers[np.isfinite(numbers)])


def found_in(folder, pattern):
    """The matches in the bytes of all files, and in what any Parquet file unpacks to."""
    found = set()
    for path in (path for path in folder.rglob("*") if path.is_file()):
        content = path.read_bytes()
        if content.startswith(b"PAR1"):
            content += str(pq.read_table(path).to_pydict()).encode()
        found |= {match.decode() for match in re.findall(pattern.encode(), content)}
    return found

"""Infer through tritonclient and MLServer's codec. Arguments: the URL, a table, and a model."""

import json
import sys
import urllib.request

import numpy as np
import pandas as pd
import tritonclient.http as triton
from mlserver.codecs import NumpyCodec, PandasCodec
from mlserver.types import InferenceResponse

url, table, model = sys.argv[1:]
frame = pd.read_csv(table).drop(columns="y")
client = triton.InferenceServerClient(url.removeprefix("http://"))
assert client.is_server_live() and client.is_server_ready()
assert client.is_model_ready(model, "1") and not client.is_model_ready(model, "99")
assert client.get_server_metadata()["name"] == "foldstack"


def tensor(name, datatype, values):
    return triton.InferInput(name, list(values.shape), datatype).set_data_from_numpy(values)


inputs = [
    tensor(each["name"], "FP64", frame[[each["name"]]].to_numpy(float))
    if each["datatype"] == "FP64"
    else tensor(each["name"], "BYTES", frame[[each["name"]]].fillna("").to_numpy(object))
    for each in client.get_model_metadata(model)["inputs"]
]
by_column = client.infer(model, inputs)
matrix = frame.astype(object).fillna("").map(str).to_numpy(np.object_)
as_json = [triton.InferRequestedOutput("predict_proba", binary_data=False)]
as_matrix = client.infer(model, [tensor("input", "BYTES", matrix)], "1", as_json)

# This codec fails on NaN among text. A column of objects that are not text goes as JSON cells.
objects = frame.fillna({"town": ""}).astype({"colour": object, "town": object, "gappy": object})
request = PandasCodec.encode_request(objects, use_bytes=False)
assert "pd_json" in request.model_dump_json()
with urllib.request.urlopen(
    f"{url}/v2/models/{model}/infer", request.model_dump_json().encode()
) as reply:
    outputs = InferenceResponse.model_validate_json(reply.read()).outputs

result = {
    "labels": [label.decode() for label in by_column.as_numpy("predict").ravel()],
    "probabilities": [
        by_column.as_numpy("predict_proba").tolist(),
        as_matrix.as_numpy("predict_proba").tolist(),
        NumpyCodec.decode_output(outputs[1]).tolist(),
    ],
}
print(json.dumps(result))

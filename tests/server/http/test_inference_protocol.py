import json
import struct

import pytest

ROW = {"sepal_length": 6.0, "sepal_width": 2.8, "petal_length": 4.3, "petal_width": 1.3}
MATRIX = {"name": "input", "shape": [1, 4], "datatype": "FP64"}


@pytest.mark.parametrize("data", [list(ROW.values()), [list(ROW.values())]])
def test_a_matrix_flat_or_nested_gives_what_predict_gives(server, data):
    reply = server.post(
        "/v2/models/demo/infer", json={"id": "7", "inputs": [MATRIX | {"data": data}]}
    ).json()
    labels, probabilities = reply["outputs"]
    assert (reply["id"], reply["model_version"], labels["data"]) == ("7", "1", ["versicolor"])
    assert [probabilities["data"]] == server.probabilities("demo", [ROW])


@pytest.mark.parametrize(
    ("tensor", "binary", "cause"),
    [
        ({"data": [1, 2, 3]}, b"", "3 values for the shape"),
        ({"data": [1], "shape": [1], "name": "sepal_length"}, b"", "missing for 'sepal_width'"),
        ({"data": [], "shape": [0, 4]}, b"", "no rows"),
        ({"data": [1] * 4, "datatype": "FP128"}, b"", "unknown datatype"),
        ({"parameters": {"binary_data_size": 31}}, bytes(31), "cannot be read"),
        ({"parameters": {"binary_data_size": 32}}, bytes(40), "declare 32 binary bytes"),
        (
            {"parameters": {"binary_data_size": 5}, "datatype": "BYTES"},
            struct.pack("<Ib", 9, 1),
            "cut short",
        ),
    ],
)
def test_a_bad_tensor_gets_the_protocols_own_error(server, tensor, binary, cause):
    text = json.dumps({"inputs": [MATRIX | tensor]}).encode()
    headers = {"Inference-Header-Content-Length": str(len(text))}
    reply = server.post("/v2/models/demo/infer", content=text + binary, headers=headers)
    assert (reply.status_code, list(reply.json())) == (400, ["error"])
    assert cause in reply.json()["error"]

"""Sending a server rows with IDs and their outcomes, and reading what it makes of them."""

from tests.support.samples import as_rows


def copy_of(server, name, source="mixed"):
    return server.import_model(server.export_model(source), name=name)["id"]


def monitored(server, reference, **window):
    reply = server.get(f"/models/{reference}/monitoring", params=window)
    assert reply.status_code == 200, reply.text
    return reply.json()


def remember(server, reference, frame, **request):
    """Predict a frame under its index, and return the reply."""
    rows = as_rows(frame.drop(columns="y"))
    return server.predict(reference, rows, ids=frame.index.tolist(), **request)


def send_labels(server, name, labels, **request):
    body = {"ids": labels.index.tolist(), "labels": labels.tolist(), **request}
    return server.post(f"/models/{name}/labels", json=body)


def label(server, name, labels, **request):
    reply = send_labels(server, name, labels, **request)
    assert reply.status_code == 200, reply.text
    return reply.json()


def positives(reply):
    return [each["probabilities"]["c1"] for each in reply["predictions"]]

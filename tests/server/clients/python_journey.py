"""The main job through a generated Python client. Arguments: the URL, a table, and a model name."""

import json
import sys
from pathlib import Path

from foldstack_client import Client, models
from foldstack_client.api.datasets import create_dataset
from foldstack_client.api.jobs import get_job
from foldstack_client.api.models import list_models
from foldstack_client.api.predictions import predict, predict_file
from foldstack_client.api.reports import evaluate
from foldstack_client.api.training import train
from foldstack_client.types import File

url, table, name = sys.argv[1:]
client = Client(url)
file = File(Path(table).read_bytes(), "table.csv")
dataset = create_dataset.sync(client=client, body=models.DatasetForm(file, delimiter=","))
request = models.TrainRequest(
    name=name, target="y", dataset_id=dataset.id, recipe=models.Recipe(preset="fast")
)
job = train.sync(client=client, body=request)
while not job.finished_at:
    job = get_job.sync(job.id, client=client, wait=5)

body = models.PredictRequest.from_dict(
    {"model": job.model_id, "rows": [{"a": 0.5, "colour": "red"}]}
)
answer = predict.sync(client=client, body=body)
report = evaluate.sync(client=client, body=models.EvaluateRequest([name], dataset_id=dataset.id))
scored = predict_file.sync(client=client, body=models.PredictFileForm(file, name, keep=["a", "b"]))
assert scored.startswith("a,b,label,")
assert {name, "imported"} <= {each.name for each in list_models.sync(client=client).items}
body.model = "absent"
result = {
    "probability": answer.predictions[0].probabilities["c1"],
    "rows": report.row_count,
    "error": predict.sync(client=client, body=body).detail,
}
print(json.dumps(result))

"""Reading all of a store through a generated client. Arguments: the URL, and a model to ask."""

import json
import sys

from foldstack_client import Client, models
from foldstack_client.api.jobs import list_jobs
from foldstack_client.api.models import get_model, list_models
from foldstack_client.api.predictions import predict
from foldstack_client.api.reports import get_report, list_reports

url, reference = sys.argv[1:]
client = Client(url)
assert list_jobs.sync(client=client).items
row = get_model.sync(reference, client=client).example_row.to_dict()
body = models.PredictRequest.from_dict({"model": reference, "rows": [row], "include_members": True})
reports = list_reports.sync(client=client).items
result = {
    "models": [each.id for each in list_models.sync(client=client).items],
    "reports": [get_report.sync(each.id, client=client).id for each in reports],
    "label": predict.sync(client=client, body=body).predictions[0].label,
}
print(json.dumps(result))

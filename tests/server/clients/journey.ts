// The main job through a generated TypeScript client. Arguments: the URL, a table, and a model name.
import * as api from "./index";

declare const process: { argv: string[] };
declare const require: (name: string) => any;

async function main() {
  const [basePath, table, name] = process.argv.slice(2);
  const configuration = new api.Configuration({ basePath });
  const file = new Blob([require("fs").readFileSync(table)]);
  const dataset = await new api.DatasetsApi(configuration).createDataset({ file, delimiter: "," });
  const trainRequest = { name, target: "y", datasetId: dataset.id, recipe: { preset: "fast" } };
  let job = await new api.TrainingApi(configuration).train({ trainRequest });
  while (!job.finishedAt) job = await new api.JobsApi(configuration).getJob({ id: job.id, wait: 5 });

  const predictions = new api.PredictionsApi(configuration);
  const rows = [{ a: 0.5, colour: "red" }];
  const answer = await predictions.predict({ predictRequest: { model: job.modelId!, rows } });
  const evaluateRequest = { models: [name], datasetId: dataset.id };
  const report = await new api.ReportsApi(configuration).evaluate({ evaluateRequest });
  const error = await predictions
    .predict({ predictRequest: { model: "absent", rows } })
    .catch(async (refusal: api.ResponseError) => api.ProblemFromJSON(await refusal.response.json()).detail);
  console.log(JSON.stringify({ probability: answer.predictions[0].probabilities?.c1, rows: report.rowCount, error }));
}

main();

// The tables that the service has stored.
import { receive, save, send } from "../api.js";
import { html } from "../html.js";
import { count, when } from "../numbers.js";
import { Form } from "../parts/form.js";
import { ModelLinks, Note } from "../parts/layout.js";
import { fillForm } from "../parts/learning.js";
import { SearchedList } from "../parts/lists.js";
import { versionsNow, versionsOf } from "../parts/versions.js";
import { task } from "../store.js";

export const titleOfDataset = (dataset) => dataset.file_name ?? (dataset.collected_from ? `Logged rows of ${dataset.collected_from}` : "Rows sent by a program");

const usersOf = (dataset, models) => models.filter((model) => [...model.dataset_ids, ...model.added_dataset_ids, ...(model.related ?? []).flatMap((each) => each.dataset_ids)].includes(dataset.id)).map((model) => model.id);

function Actions({ dataset }) {
  const [path, name] = [`datasets/${dataset.id}`, titleOfDataset(dataset)];
  async function question() {
    const users = usersOf(dataset, await versionsNow(""));
    const loss = `These versions go on predicting, but can no longer be retrained on it or given a new threshold: ${users.join(", ")}.`;
    return { title: `Delete ${name}?`, lines: [`Its ${count(dataset.row_count, "row")} cannot be brought back.`, users.length ? loss : "No model was trained on it."] };
  }
  const download = async () => save((await receive("GET", `${path}/file`, { patience: 0 })).blob, `data-${dataset.id}.csv`);
  return html`<div class="side-by-side">
    <a class="button quiet" href="#/train" onClick=${() => fillForm("train", { datasetIds: [dataset.id], name })}>Train on it</a>
    <${Form} quiet task=${task(`download ${path}`)} button="Download" action=${download} />
    <${Form} quiet changes task=${task(`delete ${path}`)} button="Delete" question=${question} action=${() => send("DELETE", path)} />
  </div>`;
}

export function Datasets() {
  const models = versionsOf("").data?.items ?? [];
  const row = (dataset) => [
    titleOfDataset(dataset),
    `${count(dataset.row_count, "row")}, ${count(dataset.columns.length, "column")}`,
    when(dataset.created_at),
    html`<span class="wrapping"><${ModelLinks} ids=${usersOf(dataset, models)} /></span>`,
    html`<${Actions} dataset=${dataset} />`,
  ];
  const textsOf = (dataset) => [titleOfDataset(dataset), ...usersOf(dataset, models), ...dataset.columns.map(({ name }) => name)];
  return html`<h1>Data</h1>
    <${Note}>The tables that were uploaded or trained on. A model needs its table only to be retrained.<//>
    <${SearchedList} path="datasets" label="Data sets" noun="table" placeholder="A file, a column or a model"
      headings=${["Table", "Size", "Stored", "Used by", ""]} row=${row} textsOf=${textsOf}
      origin=${html`<a href="#/train">Training a model</a> stores its table here.`} />`;
}

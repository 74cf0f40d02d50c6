// From a file to a job that trains on it.
import { address, startJob } from "../api.js";
import { html } from "../html.js";
import { asOptions, Form, Input, NameInput, Select } from "../parts/controls.js";
import { describedFile, FileChooser, guessesOf, ReadingOptions, stem } from "../parts/files.js";
import { Busy, Card, Chips, Failure, Note, Table, Warnings } from "../parts/layout.js";
import { draft, resource, task } from "../store.js";
import { asName, breakable, count, KINDS, LABELS, metricName, objectives, plain, PRESETS, VALIDATIONS, whole } from "../words.js";
import { toJob } from "./jobs.js";

const TASKS = { "": "Guess", classification: "A class", regression: "An amount" };
const ROLES = {
  weight_column: "Rows with more count for more.",
  group_column: "Such as a customer with several rows.",
  time_column: "It is then tested on later rows only.",
};

const namesOf = (dataset) => dataset.columns.map((column) => column.name);

// The request that the user's choices make of a data set. A choice of a column that it lacks lies dormant.
function requestFor(dataset, file) {
  const [choices, kinds, names] = [draft("train"), draft("kinds"), namesOf(dataset)];
  const column = (field) => (names.includes(choices.get(field)) ? choices.get(field) : null);
  const likeliest = dataset.columns.findLast((each) => ["number", "category"].includes(each.kind));
  const target = column("target") ?? likeliest?.name ?? names.at(-1);
  const roles = Object.fromEntries(Object.keys(ROLES).map((role) => [role, column(role)]));
  const changed = dataset.columns.filter((each) => each.name !== target && kinds.get(each.name, each.kind) !== each.kind);
  return {
    dataset_id: dataset.id,
    target,
    name: asName(choices.get("name", stem(file))) || "model",
    ...roles,
    ...Object.fromEntries(["task", "validation", "metric", "positive_class", "description"].map((field) => [field, choices.get(field) || null])),
    time_limit: Number(choices.get("time_limit")) || null,
    column_kinds: Object.fromEntries(changed.map((each) => [each.name, kinds.get(each.name)])),
    recipe: { preset: choices.get("preset", "auto") },
  };
}

export function Train() {
  const source = describedFile("train", { isForTraining: true });
  const { isBusy, error, result: dataset } = source.reading;
  const training = task("train");
  const startOver = () => [source, training, draft("train"), draft("kinds")].forEach((each) => each.clear());

  async function train() {
    const current = source.isOutdated ? await source.read() : dataset;
    if (!current) throw new Error("Training has not begun, since the file was not read.");
    if (JSON.stringify(namesOf(current)) !== JSON.stringify(namesOf(dataset))) {
      throw new Error("With the new reading options the file has other columns. Check your choices, and press Train again.");
    }
    source.keep();
    return startJob("train", requestFor(current, source.file));
  }

  const request = dataset && requestFor(dataset, source.file);
  const chooser = { ...source, choose: (file) => (training.clear(), source.choose(file)) };
  return html`<div class="heading">
      <h1>Train a model</h1>
      ${source.file && html`<button class="quiet" onClick=${startOver}>Start over</button>`}
    </div>
    <${Note}>Foldstack fits several different models to your table, and stacks them into one.<//>
    <${FileChooser} isLarge label="A table with one row for each case" source=${chooser} />
    ${source.file && html`<${Card} title=${dataset ? `Read as ${count(dataset.row_count, "row")} and ${count(dataset.columns.length, "column")}` : "Reading the file"}>
      ${isBusy && html`<${Busy}>Reading…<//>`}
      <${Failure} error=${error} />
      ${dataset && html`<div><${Chips} texts=${guessesOf(dataset)} /></div><${Warnings} list=${dataset.warnings} />`}
      <${ReadingOptions} source=${source} isOpen=${error} />
    <//>`}
    ${dataset && html`<${Columns} columns=${dataset.columns} request=${request} />
      <${Card} title="What to predict">
        <${Form} task=${training} action=${train} next=${toJob} button="Train" doing="Starting…">
          <${Choices} names=${namesOf(dataset)} request=${request} file=${source.file} />
        <//>
      <//>`}`;
}

function Columns({ columns, request }) {
  const kinds = draft("kinds");
  const roles = new Map([[request.group_column, "Groups the rows"], [request.weight_column, "Weighs the rows"], [request.target, "To predict"]]);
  const row = (column) => [
    breakable(column.name),
    roles.has(column.name)
      ? html`<b>${roles.get(column.name)}</b>`
      : html`<${Select} isLabelHidden label="Use ${column.name} as" options=${Object.entries(KINDS)} ...${kinds.bind(column.name, column.kind)} />`,
    whole(column.distinct),
    whole(column.missing),
    column.reason && html`<${Note}>${plain(column.reason)}.<//>`,
  ];
  return html`<${Card} title="Columns">
    <${Note}>Leave out any column that will not be known yet when you need the prediction.<//>
    <${Table} tall label="Columns" headings=${["Column", LABELS.column_kinds, "Distinct", "Empty", "Note"]} rows=${columns.map(row)} />
  <//>`;
}

function Choices({ names, request, file }) {
  const { bind, get } = draft("train");
  const [taken] = resource(address("models", { name: request.name, limit: 1 })).data?.items ?? [];
  const others = names.filter((name) => name !== request.target);
  const column = (field, options, hint) => html`<${Select} label=${LABELS[field]} options=${options} hint=${hint} ...${bind(field)} value=${request[field] ?? ""} />`;
  const metrics = objectives().map((metric) => [metric, metricName(metric)]);
  return html`<div class="fields">
      ${column("target", asOptions(names))}
      <${Select} label=${LABELS.task} options=${Object.entries(TASKS)} ...${bind("task")} />
      <${NameInput} required label=${LABELS.name} hint=${taken && `This adds a version to ${taken.name}.`} ...${bind("name", asName(stem(file)) || "model")} />
      <${Select} label="Method" options=${Object.entries(PRESETS)} ...${bind("preset", "auto")} />
      <${Input} label=${LABELS.time_limit} type="number" min="1" placeholder=${["auto", "fast"].includes(get("preset", "auto")) ? "60" : "None"} ...${bind("time_limit")} />
    </div>
    <details open=${Object.keys(ROLES).some((role) => request[role]) || undefined}>
      <summary>Weights, groups, time and more</summary>
      <div class="fields">
        ${Object.entries(ROLES).map(([role, hint]) => column(role, asOptions(others, "None named"), hint))}
        <${Select} label=${LABELS.validation} options=${Object.entries(VALIDATIONS)} hint="Where no column is named for them." ...${bind("validation", "auto")} />
        <${Select} label=${LABELS.metric} options=${[["", "The usual"], ...metrics]} ...${bind("metric")} />
        <${Input} label=${LABELS.positive_class} placeholder="Guess" hint="Of two classes, the one to catch." ...${bind("positive_class")} />
        <${Input} long label="Description" maxlength="2000" ...${bind("description")} />
      </div>
    </details>`;
}

// Telling the service what really happened to the rows that it logged.
import { call } from "../../api.js";
import { html } from "../../html.js";
import { asOptions, Form, Select } from "../../parts/controls.js";
import { describedFile, DescribedFileChooser, eventTimeOf, idColumnOf } from "../../parts/files.js";
import { Card, Done, Note, Warnings } from "../../parts/layout.js";
import { task } from "../../store.js";
import { count, LABELS, whole } from "../../words.js";

export function Outcomes({ model }) {
  const source = describedFile(`outcomes ${model.name}`);
  const { bind, get } = source.choices;
  const adding = task(`outcomes ${model.name}`);
  const columns = source.reading.result?.columns ?? [];
  const names = columns.map((column) => column.name);
  const firstOf = (...candidates) => candidates.find((name) => names.includes(name));
  const fields = {
    id_column: firstOf(get("id_column"), idColumnOf(columns, model), names[0]),
    label_column: firstOf(get("label_column"), model.target, names.at(-1)),
  };
  const select = ([field, value]) => html`<${Select} label=${LABELS[field]} options=${asOptions(names)} ...${bind(field)} value=${value} />`;
  const time = eventTimeOf(source, names, "Needed if the same IDs were scored more than once.");
  const add = () => call("POST", `models/${model.name}/labels`, source.request({ ...fields, ...time.fields }));
  return html`<${Card} title="Add real outcomes">
    <${Note}>Outcomes are matched by ID to rows that were <a href="#/models/${model.id}/score">scored</a> with “Log the rows by”.<//>
    <${Form} changes task=${adding} action=${add} waitsFor=${source.reading} button="Add outcomes">
      <${DescribedFileChooser} label="A table of IDs and outcomes" source=${source} work=${adding} />
      ${names.length > 0 && html`<div class="fields roomy">${Object.entries(fields).map(select)}${time.controls}</div>`}
    <//>
    ${adding.result && html`<${Counts} ...${adding.result} model=${model} />`}
  <//>`;
}

function Counts({ matched, replaced, unknown, warnings, model }) {
  const again = replaced ? `, of which ${whole(replaced)} had one before` : "";
  const unmatched = unknown > 0 && [{ message: `Found no logged row for ${count(unknown, "outcome")}.` }];
  return html`${matched > 0 && html`<${Done}>Added the outcome of ${count(matched, "row")}${again}. You can now <a href="#/models/${model.id}/retrain">retrain with them</a>.<//>`}
    <${Warnings} list=${[...(unmatched || []), ...warnings]} />`;
}

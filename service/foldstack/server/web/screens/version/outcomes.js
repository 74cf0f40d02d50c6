// Adding the real outcomes of logged rows, which the API calls labels.
import { call } from "../../api.js";
import { html } from "../../html.js";
import { count, whole } from "../../numbers.js";
import { asOptions, Select } from "../../parts/controls.js";
import { columnNamed, columnsOf, eventTimeOf, fileOf, idColumnOf, TableChooser, withoutDates } from "../../parts/files.js";
import { Form } from "../../parts/form.js";
import { Card, Done, ModelLinks, Note, Warnings } from "../../parts/layout.js";
import { targetsOf } from "../../parts/targets.js";
import { screen } from "../../store.js";
import { inQuotes, LABELS } from "../../words.js";

// The two roles never share a column. What the user chose comes first, and then what the model knows.
function rolesOf(columns, model, get) {
  const chosen = (field, among) => among.find(({ name }) => name === get(field));
  const apartFrom = (taken) => columns.filter((column) => column !== taken);
  if (model.targets || model.part) {
    // Several targets are found by their names.
    const rest = columns.filter((column) => !(model.siblings ?? targetsOf(model)).some((name) => columnNamed([column], name)));
    return { id_column: (chosen("id_column", columns) ?? idColumnOf(rest, model) ?? withoutDates(rest)[0] ?? rest[0])?.name };
  }
  const label = chosen("label_column", columns) ?? columnNamed(apartFrom(chosen("id_column", columns)), model.target);
  const others = apartFrom(label);
  const id = chosen("id_column", others) ?? idColumnOf(others, model) ?? withoutDates(others).toSorted((a, b) => b.distinct - a.distinct)[0] ?? others[0];
  return { id_column: id?.name, label_column: (label ?? withoutDates(apartFrom(id)).at(-1) ?? apartFrom(id).at(-1))?.name };
}

export function Outcomes({ model }) {
  const source = fileOf(`outcomes ${model.id}`, model);
  const { get, set } = source.choices;
  const { columns, names, isWaiting } = columnsOf(source);
  const fields = rolesOf(columns, model, get);
  // A column that is given one role gives up the other.
  const take = (field) => (name) => Object.keys(fields).forEach((each) => set(each, each === field ? name : get(each) === name ? null : get(each)));
  const select = ([field, value]) => html`<${Select} label=${LABELS[field]} options=${asOptions(names)} value=${value} set=${take(field)} />`;
  const time = eventTimeOf(source, columns.filter(({ name }) => !Object.values(fields).includes(name)), "Needed if the same IDs were scored more than once.");
  const add = source.finishing(() => call("POST", `models/${model.name}/labels`, source.request({ ...fields, ...time.fields })));
  return html`<${Card} title="Add real outcomes">
    <${Note}>Outcomes, which messages also call labels, are matched by ID and date to the rows that any version of ${model.name} has <a href="#/models/${model.id}/score">scored</a> with IDs.<//>
    <${Form} changes task=${source.sending} action=${add} isWaiting=${isWaiting} button="Add outcomes">
      <${TableChooser} label="A table of IDs and outcomes" source=${source} />
      ${names.length > 0 && html`<div class="fields roomy">${Object.entries(fields).map(select)}${time.controls}</div>`}
    <//>
    ${source.sending.result && html`<${Counts} ...${source.sending.result} model=${model} />`}
  <//>`;
}

export function Actuals({ model }) {
  const source = fileOf(`outcomes ${model.id}`, model);
  const { series_columns: keys, time_column: time } = model.forecasting;
  const add = source.finishing(() => call("POST", `models/${model.name}/labels`, source.request({})));
  const { result } = source.sending;
  return html`<${Card} title="Add the actuals">
    <${Note}>The table needs ${inQuotes([...keys, time, model.target])}. Its rows are matched to the forecasts that any version of ${model.name} has served.<//>
    <${Form} changes task=${source.sending} action=${add} isWaiting=${columnsOf(source).isWaiting} button="Add actuals">
      <${TableChooser} label="A table of what really happened" source=${source} />
    <//>
    ${result && html`<${Done}>Added the actuals of ${count(result.matched, "forecast")}.<//><${Warnings} list=${result.warnings} />`}
  <//>`;
}

function Counts({ matched, replaced, unknown, model_ids: ids, warnings, model }) {
  const again = replaced ? `, of which ${whole(replaced)} had one before` : "";
  const unmatched = unknown > 0 && [{ message: `Found no logged row for ${count(unknown, "outcome")}.` }];
  const others = ids.filter((id) => id !== model.id);
  const retrain = `#/models/${model.id}/retrain`;
  return html`${matched > 0 && html`<${Done}>Added the outcome of ${count(matched, "row")}${again}.
      ${others.length > 0 && html` ${ids.includes(model.id) ? "They also count for" : `${model.id} did not score these rows. They count for`} <${ModelLinks} ids=${others} tab="monitoring" />.`}
      ${" "}You can now <a href=${retrain} onClick=${() => screen(retrain).draft("retrain").set("origin", "logged")}>retrain with them</a>,
      ${" "}or see <a href="#/models/${model.name}/challenger">the challenger</a>.<//>`}
    <${Warnings} list=${[...(unmatched || []), ...warnings]} />`;
}

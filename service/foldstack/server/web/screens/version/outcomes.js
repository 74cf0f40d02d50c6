// Adding the real outcomes of logged rows, which the API calls labels.
import { call } from "../../api.js";
import { html } from "../../html.js";
import { count, whole } from "../../numbers.js";
import { asOptions, Select } from "../../parts/controls.js";
import { columnsOf, eventTimeOf, fileOf, TableChooser } from "../../parts/files.js";
import { Form } from "../../parts/form.js";
import { Card, Done, ModelLinks, Note, Warnings } from "../../parts/layout.js";
import { screen } from "../../store.js";
import { LABELS } from "../../words.js";

const words = (name) => name.toLowerCase().replace(/[\s_-]+/g, "");

// The two roles never share a column. What the user chose comes first, and then what the model knows.
function rolesOf(columns, model, get) {
  const names = columns.map((column) => column.name);
  const chosen = (field) => names.find((name) => name === get(field));
  const named = (wanted, taken) => names.find((name) => name !== taken && wanted && words(name) === words(wanted));
  const label = chosen("label_column") ?? named(model.target, chosen("id_column"));
  const others = columns.filter(({ name }) => name !== label);
  const mostVaried = others.filter(({ kind }) => kind !== "datetime").toSorted((a, b) => b.distinct - a.distinct)[0];
  const identifier = others.find(({ name, reason }) => /identifier|numbers the rows/.test(reason) || /(^|[\s_-])id$/i.test(name));
  const id = others.find(({ name }) => name === get("id_column"))?.name ?? named(model.validation.group_column, label) ?? (identifier ?? mostVaried ?? others[0])?.name;
  return { id_column: id, label_column: label ?? columns.findLast(({ name, kind }) => name !== id && kind !== "datetime")?.name ?? names.findLast((name) => name !== id) };
}

export function Outcomes({ model }) {
  const source = fileOf(`outcomes ${model.id}`);
  const { get, set } = source.choices;
  const { columns, names, isWaiting } = columnsOf(source);
  const fields = rolesOf(columns, model, get);
  // A column that is given one role gives up the other.
  const take = (field) => (name) => Object.keys(fields).forEach((each) => set(each, each === field ? name : get(each) === name ? null : get(each)));
  const select = ([field, value]) => html`<${Select} label=${LABELS[field]} options=${asOptions(names)} value=${value} set=${take(field)} />`;
  const time = eventTimeOf(source, names.filter((name) => !Object.values(fields).includes(name)), "Needed if the same IDs were scored more than once.");
  const add = source.finishing(() => call("POST", `models/${model.name}/labels`, source.request({ ...fields, ...time.fields })));
  return html`<${Card} title="Add real outcomes">
    <${Note}>Outcomes are matched by ID to the rows that any version of ${model.name} has <a href="#/models/${model.id}/score">scored</a> with IDs.<//>
    <${Form} changes task=${source.sending} action=${add} isWaiting=${isWaiting} button="Add outcomes">
      <${TableChooser} label="A table of IDs and outcomes" source=${source} />
      ${names.length > 0 && html`<div class="fields roomy">${Object.entries(fields).map(select)}${time.controls}</div>`}
    <//>
    ${source.sending.result && html`<${Counts} ...${source.sending.result} model=${model} />`}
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

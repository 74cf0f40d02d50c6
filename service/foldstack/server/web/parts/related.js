// The related tables of a form: how training joins them, and which file is which for a model.
import { call } from "../api.js";
import { html } from "../html.js";
import { count } from "../numbers.js";
import { resource } from "../store.js";
import { breakable, inQuotes, KINDS, LABELS } from "../words.js";
import { asOptions, Select } from "./controls.js";
import { FileChooser, stem, words } from "./files.js";
import { Busy, Card, Failure, Folded, Note, Table } from "./layout.js";

const LONGEST_NAME = 60;
const NO_TIME = " "; // No column's name is a space.
// A file's name tells whether it has the cases to predict. The first pattern that fits gives its rank.
const RANKS = [[/train|label|target|main|churn|fraud/i, 0], [/item|line|product|log|event/i, 4], [/order|pay|transaction|visit|histor/i, 3], [/cust|client|user|account|member|patient|loan/i, 1], [/./, 2]];

export const rankAsMain = (file) => RANKS.find(([pattern]) => pattern.test(file.name))[1];

const tableName = (file) => stem(file).replace(/[^\p{L}\p{N}_ -]+/gu, "_").replace(/^[_ -]+/, "").slice(0, LONGEST_NAME).trim() || "table";

// The related tables of a form that learns: the `items` of its request, and the uploads among them.
export function relatedOf(source) {
  const tables = source.others.map((file, at, all) => {
    const earlier = all.slice(0, at).filter((each) => words(tableName(each)) === words(tableName(file))).length;
    const name = file.item?.name ?? `${tableName(file)}${earlier ? ` ${earlier + 1}` : ""}`;
    const choices = source.draft(`join ${name} to ${source.file.name}`);
    const time = choices.get("time", null);
    const item = { ...file.item, name, ...(choices.get("on") && { on: choices.get("on") }), ...(time && { time_column: time.trim() }) };
    return { file, name, choices, item, columns: columnsIn(file, source) };
  });
  const uploads = Object.fromEntries(tables.filter(({ file }) => file.id).map(({ name, file }) => [name, file]));
  const columns = tables.flatMap(({ name, columns: own }) => own.map((column) => ({ ...column, name: `${name}.${column.name}` })));
  return { tables, items: tables.map(({ item }) => item), uploads, columns };
}

function columnsIn(file, source) {
  const asked = file.id ? { form: { upload_id: file.id, ...source.options(), sheet: "", header_row: "" } } : { fields: { dataset_id: file.item.dataset_id } };
  const read = (signal) => call("POST", "preview", { ...asked, signal });
  return resource(`columns of ${file.id ?? file.item.dataset_id}`, { read, edition: JSON.stringify(asked) }).data?.columns ?? [];
}

const AddTables = ({ source, label }) => html`<${FileChooser} label=${label} source=${{ choose: source.add }} rank=${() => 0} />`;

export function RelatedCard({ form: { source, table, related, request, kinds }, children }) {
  const add = source.file.id && html`<${AddTables} source=${source} label="Add related tables" />`;
  if (!related.tables.length) {
    return !request.horizon && add && html`<${Folded} title="Learn from related tables, such as each customer's orders">${add}<//>`;
  }
  const { data, error, isCurrent } = source.preview("joins", { related: related.items, time_column: request.time_column }, related.uploads);
  const columns = new Map(related.tables.map(({ name, columns: own }) => [name, own.map((column) => column.name)]));
  function row({ file, name, choices }) {
    const found = data?.related.find((each) => each.name === name);
    const suggested = Object.entries(found?.on ?? {}).map(([ours, theirs]) => [found.parent ? `${found.parent}.${ours}` : ours, theirs]);
    const [ours = "", theirs = ""] = Object.entries(choices.get("on", {}))[0] ?? suggested[0] ?? [];
    const elsewhere = [...columns].flatMap(([other, own]) => (other === name ? [] : own.map((each) => `${other}.${each}`)));
    const keys = [...table.columns.map((each) => each.name), ...elsewhere];
    const setKey = (first, second) => choices.set("on", first || second ? { [first || second]: second } : null);
    const time = choices.get("time", null) ?? (found ? found.time_column ?? NO_TIME : "");
    return [
      breakable(name),
      html`<${Select} isLabelHidden label="Key of ${name}" options=${asOptions(columns.get(name), "Guess")} value=${theirs} set=${(value) => setKey(value && ours, value)} />`,
      html`<${Select} isLabelHidden label="Join ${name} to" options=${asOptions(keys, "Guess")} value=${ours} set=${(value) => setKey(value, value && theirs)} />`,
      html`<${Select} isLabelHidden label="Time of ${name}" options=${[["", "Guess"], [NO_TIME, "None"], ...asOptions(columns.get(name))]} value=${time} set=${(value) => choices.set("time", value || null)} />`,
      html`<div class="side-by-side">
        ${file.id && source.file.id && html`<button type="button" class="link" aria-label="Make ${name} the main table" onClick=${() => source.makeMain(file)}>Make it the main table</button>`}
        <button type="button" class="link" aria-label="Remove ${name}" onClick=${() => source.remove(file)}>Remove</button>
      </div>`,
    ];
  }
  const use = ({ name, kind, samples }) => [
    breakable(name),
    html`<span class="samples">${samples.map((each) => html`<samp>${each}</samp>`)}</span>`,
    html`<${Select} isLabelHidden label="Use ${name} as" options=${[["", `Guess: ${KINDS[kind]}`], ...Object.entries(KINDS)]} ...${kinds.bind(name)} />`,
  ];
  return html`<${Card} title=${LABELS.related}>
    <${Note}>“${source.file.name}” is the main table, which has the cases to predict. Check the suggested keys. Foldstack finds counts, sums, trends and more in the other tables, and keeps those that help.<//>
    <${Table} stacked label=${LABELS.related} headings=${["Table", LABELS.on, "Is joined to", "Time of its rows", ""]} rows=${related.tables.map(row)} keys=${related.tables.map(({ name }) => name)} />
    ${!isCurrent && html`<${Busy}>Looking for keys…<//>`}
    <${Failure} isQuiet error=${error} />
    <div class="fields roomy spaced">${children}</div>
    <${Folded} title="Their columns" isOpen=${related.columns.some(({ name }) => kinds.get(name))}>
      <${Note}>Leave out any column that is changed after the time of its row, such as the present status of an order.<//>
      <${Table} stacked label="Related columns" headings=${["Column", "Read as", LABELS.column_kinds]} rows=${related.columns.map(use)} keys=${related.columns.map(({ name }) => name)} />
    <//>
    ${add}
  <//>`;
}

// The related tables that some models need: the `uploads` to send, and the controls that settle them.
export function neededBy(models, source) {
  const names = [...new Set(models.flatMap((model) => model.related ?? []).filter((each) => each.columns.length).map(({ name }) => name))];
  const nameIn = (file) => names.find((name) => words(tableName(file)) === words(name)) ?? names.find((name) => words(file.name).includes(words(name)));
  const { bind, get } = source.draft("related");
  const named = (name) => source.others.find((each) => each.id === get(name)) ?? source.others.findLast((each) => nameIn(each) === name);
  const spare = source.others.filter((each) => !names.some((name) => named(name) === each));
  const fileFor = (name) => named(name) ?? (spare.length === 1 && names.every((each) => each === name || named(each)) ? spare[0] : undefined);
  const lacking = names.filter((name) => !fileFor(name));
  const options = [["", "Not chosen"], ...source.others.map(({ id, name }) => [id, name])];
  const controls = source.file && names.length > 0 && html`
    ${source.others.length > 0 && html`<div class="fields roomy spaced">${names.map((name) => html`<${Select} label="Related table ${name}" options=${options} ...${bind(name)} value=${fileFor(name)?.id ?? ""} />`)}</div>`}
    <${AddTables} source=${source} label=${lacking.length ? `Add the related ${lacking.length > 1 ? "tables" : "table"} ${inQuotes(lacking)}` : "Add related tables"} />`;
  const uploads = Object.fromEntries(names.filter(fileFor).map((name) => [name, fileFor(name)]));
  return { uploads, controls, rank: names.length ? (file) => Number(Boolean(nameIn(file))) : undefined };
}

export const relatedFact = (related = []) => related.map(({ name, on, features }) => `${name}${on ? ` by ${Object.keys(on).join(" and ")}` : ""}${features ? `, in ${count(features.length, "feature")}` : ""}`).join("; ");

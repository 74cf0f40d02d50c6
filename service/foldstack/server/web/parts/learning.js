// What the forms that learn from a table share: its columns, the target, and the time and the groups.
// A request holds only what its form shows.
import { html } from "../html.js";
import { prose } from "../messages.js";
import { count, whole } from "../numbers.js";
import { breakable, capitalised, DIRECTIONS, inQuotes, KINDS, LABELS, metricName, objectives, plain, TASKS, VALIDATIONS } from "../words.js";
import { asOptions, Checklist, Input, Select } from "./controls.js";
import * as decisions from "./decisions.js";
import { FileChooser, fileOf, Reading } from "./files.js";
import { Busy, Card, Facts, Failure, Folded, Note, Table, Warnings } from "./layout.js";
import { rankAsMain, RelatedCard, relatedFact, relatedOf } from "./related.js";
import { seriesFacts, SeriesFields, seriesRequest } from "./series.js";

const ROLES = {
  time_column: "The model is then tested on later rows only.",
  group_column: "Such as a customer with several rows.",
  weight_column: "Rows with more count for more.",
};
const MOST_COLUMNS_WITHOUT_SCROLLING = 30;
const YES_OR_NO = /^(y|yes|t|true|n|no|f|false)$/i;
const MOST_CLASSES_NAMED = 6;

// With several targets, a column's kind says what it holds.
const KINDS_OF_TARGETS = { category: TASKS.classification, number: TASKS.regression, list: TASKS.multilabel };
const isAKindFor = (kind, isATarget) => (isATarget ? kind in KINDS_OF_TARGETS : kind);

function constraintsOf(source, names) {
  const [ticked, { get }] = [source.choices.get("protected", []), source.draft("monotone")];
  const monotone = names.filter((name) => get(name) && !ticked.includes(name)).map((name) => [name, get(name)]);
  return { protected: names.filter((name) => ticked.includes(name)), monotone: Object.fromEntries(monotone) };
}

// The state of the form called `name`. `request` is there once its table has been read.
export function learningForm(name) {
  const source = fileOf(name);
  const { data: table, isCurrent } = source.preview();
  if (!table) return { source };
  const { get } = source.choices;
  const names = table.columns.map((column) => column.name);
  const among = (offered, field) => (offered.includes(get(field)) ? get(field) : null);
  const likeliest = table.columns.findLast((each) => ["number", "category"].includes(each.kind));
  const target = among(names, "target") ?? likeliest?.name ?? names.at(-1);
  const task = source.draft(`target ${target}`).get("task");
  const more = task === "forecasting" ? [] : names.filter((each) => each !== target && get("more_targets", []).includes(each));
  const targets = [target, ...more];
  const others = names.filter((each) => !targets.includes(each));
  const [time_column, group_column] = [among(others, "time_column"), among(others, "group_column")];
  const weighable = others.filter((each) => each !== time_column && each !== group_column);
  const weight_column = among(weighable, "weight_column");
  const kinds = source.draft("kinds");
  // A class, a metric or a decision is a choice about one target.
  const ofTarget = source.draft(`target ${target}`);
  const request = {
    target: more.length ? targets : target,
    time_column,
    group_column,
    weight_column,
    column_kinds: Object.fromEntries([...others, ...(more.length ? targets : [])].filter((each) => each !== weight_column && isAKindFor(kinds.get(each), targets.includes(each))).map((each) => [each, kinds.get(each)])),
    ...Object.fromEntries(["task", "metric", "positive_class"].map((field) => [field, ofTarget.get(field) || null])),
    decision: decisions.decisionOf(ofTarget),
    validation: get("validation", "auto"),
    time_limit: Number(get("time_limit")) || null,
    seed: get("seed") === "" ? null : Number(get("seed")),
  };
  const related = relatedOf(source);
  if (related.items.length) request.related = related.items;
  for (const column of related.columns.filter((each) => kinds.get(each.name))) request.column_kinds[column.name] = kinds.get(column.name);
  const mayForecast = name === "train";
  if (mayForecast && request.task === "forecasting") Object.assign(request, seriesRequest(source.choices, others.filter((each) => each !== time_column)));
  else if (mayForecast) Object.assign(request, constraintsOf(source, others));
  if (more.length) Object.assign(request, { task: null }, request.monotone && { monotone: {} });
  const offered = { target: names, more_targets: names.filter((each) => each !== target), time_column: others, group_column: others, weight_column: weighable };
  // What training will make of the table with these choices and `more`.
  const study = (more) => source.preview("study", { ...request, decision: null, seed: null, ...more }, related.uploads);
  return { source, table, request, related, targets, offered, kinds, ofTarget, study, mayForecast, isWaiting: !isCurrent || source.upload.isBusy };
}

// Fills the form called `name` with stored data sets, and with the choices of an earlier `request`.
export function fillForm(name, file, request = {}, more = {}) {
  const { draft } = fileOf(name).replace();
  const picked = (...fields) => Object.fromEntries(fields.filter((field) => field in request).map((field) => [field, String(request[field])]));
  draft("file").fill({ file, others: (request.related ?? []).map((item) => ({ item, name: item.name })) });
  const [target, ...more_targets] = [request.target].flat();
  draft("choices").fill({ ...(target && { target }), more_targets, ...picked(...Object.keys(ROLES), "validation", "time_limit", "seed", "name", "description", "folds", "repeats", "horizon", "frequency", "gaps"), series_columns: request.series_columns ?? [], known_ahead: request.known_ahead ?? [], protected: request.protected ?? [], ...more });
  draft("monotone").fill(request.monotone ?? {});
  draft("kinds").fill({ ...request.column_kinds, ...Object.fromEntries((request.ignore ?? []).map((column) => [column, "ignored"])) });
  draft(`target ${target}`).fill({ ...picked("task", "metric", "positive_class"), ...(request.horizon && { task: "forecasting" }), ...decisions.choicesFor(request.decision) });
}

export function TableCard({ form }) {
  const { source, table } = form;
  return html`<${FileChooser} isLarge label="A table with one row for each case" formats="CSV, Excel, Parquet or JSON. Drop any related tables with it." source=${source} rank=${rankAsMain} />
    ${source.file && html`<${Card} title=${table ? `Read as ${count(table.row_count, "row")} and ${count(table.columns.length, "column")}` : "Reading the file"}>
      <${Reading} source=${source} />
    <//>`}
    ${table && html`<${RelatedCard} form=${form}>${columnField(form, "time_column", "Not set", "The cutoff: each row sees only the related rows from before its time.")}<//>`}`;
}

const columnField = ({ source, request, offered }, field, none, hint) =>
  html`<${Select} label=${LABELS[field]} options=${asOptions(offered[field], none)} hint=${hint} ...${source.choices.bind(field)} value=${[request[field]].flat()[0] ?? ""} />`;

export function TargetCard({ form, study: { data, error, isCurrent } }) {
  const found = isCurrent && data;
  const none = form.request.validation === "auto" ? "None that matters" : "None";
  const [some, noun] = found?.task === "multilabel" ? ["Any", "tags"] : ["One", "classes"];
  const classes = found?.classes && `${some} of ${found.classes.length > MOST_CLASSES_NAMED ? `${found.classes.length} ${noun}` : inQuotes(found.classes)}`;
  const [, ...more] = form.targets;
  return html`<${Card} title="What to predict">
    <div class="fields roomy">
      ${columnField(form, "target")}
      ${!more.length && html`<${Select} label=${LABELS.task} options=${[["", "Guess"], ...Object.entries(TASKS).filter(([task]) => form.mayForecast || task !== "forecasting")]} ...${form.ofTarget.bind("task")} />`}
    </div>
    ${!form.request.horizon && html`<${Folded} title="Predict several columns" isOpen=${more.length > 0}>
      <${Checklist} label=${LABELS.more_targets} options=${asOptions(form.offered.more_targets)} hint="One model predicts them all, and none is used to predict another." ...${form.source.choices.bind("more_targets")} value=${more} />
    <//>`}
    ${form.request.horizon && html`<${SeriesFields} form=${form}>${columnField(form, "time_column", "Guess")}<//>`}
    ${!isCurrent && html`<${Busy}>Looking for time and groups…<//>`}
    <${Failure} isQuiet error=${error} />
    ${found && html`<${Facts} isLarge facts=${found.forecasting ? seriesFacts(found.forecasting) : { Answer: classes || (more.length ? count(form.targets.length, "target") : "A number"), "Time column": found.validation.time_column ?? none, "Group column": found.validation.group_column ?? none }} />
      <${Note}>${prose(found.validation.reason)}<//>`}
    <${Warnings} list=${(found || form.table).warnings} />
  <//>`;
}

export function ColumnsCard({ form: { table, request, targets, kinds }, study }) {
  const found = study.data ?? table;
  const settled = new Map(found.columns.map((column) => [column.name, column]));
  const fixed = new Map([[request.weight_column, "Weighs the rows"], ...targets.map((name) => [name, "To predict"])]);
  const roles = new Map([[found.validation?.time_column, "Orders the rows in time."], [found.validation?.group_column, "Groups the rows."]]);
  function row(read) {
    const { name } = read;
    const column = settled.get(name) ?? read;
    const guess = KINDS[kinds.get(name) ? read.kind : column.kind];
    const note = !fixed.has(name) && (roles.get(name) ?? (!kinds.get(name) && column.reason && `${capitalised(prose(column.reason))}.`));
    return [
      breakable(name),
      html`<span class="samples">${column.samples.map((each) => html`<samp>${each}</samp>`)}</span>`,
      targets.length > 1 && targets.includes(name)
        ? html`<${Select} isLabelHidden label="Predict ${name} as" options=${[["", `To predict: ${TASKS[found.tasks?.[name]] ?? "guess"}`], ...Object.entries(KINDS_OF_TARGETS).map(([kind, text]) => [kind, `To predict: ${text}`])]} ...${kinds.bind(name)} />`
        : fixed.has(name)
        ? html`<b>${fixed.get(name)}</b>`
        : html`<${Select} isLabelHidden label="Use ${name} as" options=${[["", `Guess: ${guess}`], ...Object.entries(KINDS)]} ...${kinds.bind(name)} />`,
      whole(read.distinct),
      whole(read.missing),
      note && html`<${Note}>${note}<//>`,
    ];
  }
  return html`<${Card} title="Columns">
    <${Note}>Check that the values were read as you mean them.${!request.horizon && " Leave out any column that will not be known yet when you need the prediction."}<//>
    <${Table} tall=${table.columns.length > MOST_COLUMNS_WITHOUT_SCROLLING} stacked label="Columns" headings=${["Column", "Read as", LABELS.column_kinds, "Distinct", "Empty", "Note"]} rows=${table.columns.map(row)} keys=${table.columns.map(({ name }) => name)} />
  <//>`;
}

// What a reviewer asks for: columns that the model must not use, and the way that others must move it.
export function Constraints({ form: { source, table, request, kinds, offered }, study: { data } }) {
  if (!request.protected) return null;
  const isOrdered = ({ name, kind, samples }) => ["number", "datetime", "duration"].includes(kinds.get(name) || kind) || (kind === "category" && samples.every((each) => YES_OR_NO.test(each)));
  const ordered = Array.isArray(request.target) ? [] : table.columns.filter((column) => column.name in request.monotone || (column.name !== request.target && !request.protected.includes(column.name) && isOrdered(column)));
  const answer = data?.positive_class ? `the probability of “${data.positive_class}”` : "the answer";
  const direction = ({ name }) => html`<${Select} label="As ${name} rises" options=${[["", "Free"], ...Object.entries(DIRECTIONS)]} ...${source.draft("monotone").bind(name)} />`;
  return html`<${Folded} title="Protected columns and guaranteed directions" isOpen=${request.protected.length + Object.keys(request.monotone).length > 0}>
    <${Checklist} label=${LABELS.protected} options=${asOptions(offered.time_column)} hint="The model does not use these, and its reports compare their groups." ...${source.choices.bind("protected")} value=${request.protected} />
    <${Note}>Say how ${answer} may move as a column rises, or goes from no to yes. This is for a number or for two classes.<//>
    <div class="fields">${ordered.map(direction)}</div>
  <//>`;
}

// Whether the user has set any of `MoreFields`.
export const hasMore = ({ request }) => request.validation !== "auto" || [...Object.keys(ROLES), "metric", "positive_class", "decision", "seed"].some((field) => request[field] !== null && !(request.related && field === "time_column"));

export function MoreFields({ form, study: { data } }) {
  const { source: { choices: { bind } }, request, ofTarget } = form;
  const metrics = [...new Set([...objectives(data?.task), request.metric])].filter(Boolean).map((metric) => [metric, metricName(metric)]);
  const mayHaveTwoClasses = !request.horizon && (!data || data.classes?.length === 2 || data.task.startsWith("multi"));
  return html`${!request.horizon && html`${Object.entries(ROLES).filter(([role]) => !(request.related && role === "time_column")).map(([role, hint]) => columnField(form, role, "Not set", hint))}
      <${Select} label=${LABELS.validation} options=${Object.entries(VALIDATIONS)} hint="Where no column is named for them." ...${bind("validation", "auto")} />`}
    <${Select} label=${LABELS.metric} options=${[["", "The usual"], ...metrics]} ...${ofTarget.bind("metric")} />
    ${(mayHaveTwoClasses || request.positive_class) && html`<${Input} label=${LABELS.positive_class} placeholder=${data?.positive_class ?? "Guess"}
      suggestions=${data?.classes} hint="Of two classes, the one to catch." ...${ofTarget.bind("positive_class")} />`}
    ${(mayHaveTwoClasses || request.decision) && html`<${decisions.DecisionFields} choices=${ofTarget} />`}
    <${Input} label=${LABELS.seed} type="number" min="0" placeholder="0" ...${bind("seed")} />`;
}

// The facts of a request or of a model that these forms set, under the labels of their controls.
export function settingsOf({ related, task, metric, positive_class, decision, weight_column, monotone = {}, protected: guarded = [], time_limit, seed }) {
  return {
    [LABELS.related]: relatedFact(related),
    [LABELS.task]: task && (TASKS[task] ?? (task === "multi_target" ? "Several targets" : plain(task))),
    [LABELS.positive_class]: positive_class,
    [LABELS.decision]: decision && decisions.describe(decision),
    [LABELS.metric]: metric && metricName(metric),
    [LABELS.weight_column]: weight_column,
    Guarantees: Object.entries(monotone).map(([name, way]) => `${DIRECTIONS[way]} as “${name}” rises.`).join(" "),
    [LABELS.protected]: inQuotes(guarded),
    "Time limit": time_limit && count(time_limit, "second"),
    [LABELS.seed]: seed || null,
  };
}

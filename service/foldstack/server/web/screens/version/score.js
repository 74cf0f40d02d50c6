// A file in, and the same rows with their answers out.
import { receive, save } from "../../api.js";
import { html } from "../../html.js";
import { count, whole } from "../../numbers.js";
import { asOptions, Checklist, Select } from "../../parts/controls.js";
import { columnsOf, eventTimeOf, fileOf, idColumnOf, stem, TableChooser } from "../../parts/files.js";
import { Form } from "../../parts/form.js";
import { Card, Done, Warnings } from "../../parts/layout.js";
import { neededBy } from "../../parts/related.js";
import { aliasesOf, challengedBy } from "../../parts/versions.js";
import { resource } from "../../store.js";
import { inQuotes, LABELS } from "../../words.js";
import { intervalOf } from "./try.js";

const MOST_BYTES_TO_LOOK_THROUGH = 100e6;
const MOST_WARNINGS = 3;
const REASON_COUNTS = ["1", "3", "5"];
export const BYTE_ORDER_MARK = "\ufeff"; // Without it, Excel takes UTF-8 for the local code page.
const ADDED_COLUMN = /^(warnings|(.*\.)?(label_set|reason_\d+(_contribution|_value|_text)?))$/;

// The last cell of each row of the service's CSV, in which quoted cells may hold line ends.
function lastCells(csv) {
  const cells = [];
  for (const [, quoted, plain, end] of csv.matchAll(/(?:"([^"]*(?:""[^"]*)*)"|([^,\r]*))(,|\r\n)/g)) {
    if (end !== ",") cells.push(quoted?.replaceAll('""', '"') ?? plain);
  }
  return cells;
}

async function summarise({ blob, headers }) {
  const notes = JSON.parse(headers.get("foldstack-file-warnings")).map((warning) => warning.message);
  if (blob.size > MOST_BYTES_TO_LOOK_THROUGH) return { text: "Scored. Any warnings are in the last column.", messages: notes };
  const cells = lastCells(await blob.text()).slice(1);
  const warned = cells.filter(Boolean);
  const some = warned.length ? `, ${whole(warned.length)} with a warning in the last column` : "";
  return { text: `Scored ${count(cells.length, "row")}${some}.`, messages: [...notes, ...[...new Set(warned)].slice(0, MOST_WARNINGS)] };
}

export function ScoreFile({ model }) {
  const source = fileOf(`score ${model.id}`, model);
  const { bind, get } = source.choices;
  const related = neededBy([model], source);
  const { columns, names, isWaiting } = columnsOf(source);
  const outputs = resource(`models/${model.id}/signature`).data?.outputs;
  const clashing = names.filter((name) => outputs?.includes(name) || ADDED_COLUMN.test(name));
  const keepable = names.filter((name) => !clashing.includes(name));
  const keep = keepable.filter((name) => get("keep", names).includes(name));
  // A version that is not live is only being tried, so its rows are not logged unasked.
  const idColumn = names.find((name) => name === get("id_column", model.aliases.length > 0 && idColumnOf(columns, model)?.name)) ?? "";
  // Only rows that come through an alias are scored by its challenger too.
  const references = [...model.aliases.toSorted((a, b) => (b === "production") - (a === "production")).map((alias) => `${model.name}@${alias}`), model.id];
  const reference = references.includes(get("model")) ? get("model") : references[0];
  const challenger = aliasesOf(model.name).data?.items.find(({ alias }) => reference === `${model.name}@${alias}`)?.challenger;
  const rival = challenger?.share > 0 && `${model.name}:${challenger.version}`;
  const { coverage, control } = intervalOf(model, source.choices);
  const time = eventTimeOf(source, columns.filter(({ name }) => name !== idColumn), "Today, if it is left empty.");

  async function score({ isLatest }) {
    const request = source.request({ model: reference, keep, id_column: idColumn, ...time.fields, reasons: get("reasons"), coverage, include_model_id: rival ? true : null }, related.uploads);
    const reply = await receive("POST", "predict/file", request);
    const name = `${stem(source.file)}-scored.csv`;
    if (isLatest()) save(new Blob([BYTE_ORDER_MARK, reply.blob], { type: reply.blob.type }), name);
    return { name, rival, when: time.text, id: reply.headers.get("foldstack-model-id"), isLogged: Boolean(idColumn), ...(await summarise(reply)) };
  }

  const { result } = source.sending;
  const challenged = challengedBy(model);
  const hint = clashing.length > 0 && `${inQuotes(clashing)} cannot be kept, since the answers have the same name.`;
  return html`<${Card} title="Score a file">
    ${challenged && html`<p class="warnings">This version is a challenger. To compare it with the live one, <a href="#/models/${model.name}@${challenged.alias}/score">score the file with ${model.name}@${challenged.alias}</a>.</p>`}
    <${Form} task=${source.sending} action=${source.finishing(score)} isWaiting=${isWaiting || !outputs} button="Score and download" doing="Scoring…">
      <${TableChooser} label="A table with the model's columns" source=${source} rank=${related.rank} />
      ${related.controls}
      ${names.length > 0 && html`<${Checklist} hasAll label=${LABELS.keep} options=${asOptions(keepable)} hint=${hint} ...${bind("keep")} value=${keep} />
        <div class="fields roomy">
          <${Select} label=${LABELS.id_column} options=${asOptions(names, "None: do not log the rows")} ...${bind("id_column")} value=${idColumn}
            hint="With IDs the service keeps the rows, so that you can add their real outcomes later." />
          ${time.controls}
          ${references.length > 1 && html`<${Select} label="Score with" options=${asOptions(references)} hint=${rival ? `The challenger ${rival} answers some rows, and a column says which.` : "Through an alias, its challenger scores logged rows too."} ...${bind("model")} value=${reference} />`}
          <${Select} label=${LABELS.reasons} options=${asOptions(REASON_COUNTS, "None")} ...${bind("reasons")} />
          ${control}
        </div>`}
    <//>
    ${result && html`<${Done}>${result.text} The answers of ${result.id}${result.rival && ` and of its challenger ${result.rival}`} are in ${result.name}. Monitoring files them under ${result.when}.
        ${result.isLogged
          ? html` When you know the real outcomes, <a href="#/models/${result.id}/monitoring">add them</a>.`
          : ` The rows were not logged, since no “${LABELS.id_column}” was chosen, so outcomes cannot be added to them.`}<//>
      <${Warnings} list=${result.messages.map((message) => ({ message }))} />`}
  <//>`;
}

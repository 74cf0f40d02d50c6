// A file in, and the same rows with their answers out.
import { receive, save } from "../../api.js";
import { html } from "../../html.js";
import { asOptions, Checklist, Form, Select } from "../../parts/controls.js";
import { describedFile, DescribedFileChooser, eventTimeOf, idColumnOf, stem } from "../../parts/files.js";
import { Card, Done, Warnings } from "../../parts/layout.js";
import { task } from "../../store.js";
import { count, LABELS, whole } from "../../words.js";
import { intervalOf } from "./try.js";

const MOST_BYTES_TO_LOOK_THROUGH = 100e6;
const MOST_WARNINGS = 3;
const REASON_COUNTS = ["1", "3", "5"];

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
  const source = describedFile(`score ${model.id}`);
  const { bind, get } = source.choices;
  const scoring = task(`score ${model.id}`);
  const columns = source.reading.result?.columns ?? [];
  const names = columns.map((column) => column.name);
  const keep = get("keep", [idColumnOf(columns, model)]).filter((name) => names.includes(name));
  const idColumn = names.includes(get("id_column")) ? get("id_column") : "";
  const { coverage, control } = intervalOf(model);
  const time = eventTimeOf(source, names, "Today, if it is left empty.");

  async function score(isLatest) {
    const reply = await receive("POST", "predict/file", source.request({ model: model.id, keep, id_column: idColumn, ...(idColumn && time.fields), reasons: get("reasons"), coverage }));
    if (isLatest()) save(reply.blob, `${stem(source.file)}-scored.csv`);
    return summarise(reply);
  }

  return html`<${Card} title="Score a file">
    <${Form} task=${scoring} action=${score} waitsFor=${source.reading} button="Score and download" doing="Scoring…">
      <${DescribedFileChooser} label="A table with the model's columns" source=${source} work=${scoring} />
      ${names.length > 0 && html`<${Checklist} label=${LABELS.keep} options=${asOptions(names)} ...${bind("keep")} value=${keep} />`}
      <div class="fields roomy">
        <${Select} label="Log the rows by" options=${asOptions(names, "Do not log them")} ...${bind("id_column")} value=${idColumn}
          hint="Choose their IDs, and you can add their real outcomes later, under Monitoring." />
        ${idColumn && time.controls}
        <${Select} label=${LABELS.reasons} options=${asOptions(REASON_COUNTS, "None")} ...${bind("reasons")} />
        ${control}
      </div>
    <//>
    ${scoring.result && html`<${Done}>${scoring.result.text}<//><${Warnings} list=${scoring.result.messages.map((message) => ({ message }))} />`}
  <//>`;
}

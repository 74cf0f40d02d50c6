// Choosing a file, saying how to read it, and learning its columns.
import { call, send } from "../api.js";
import { html } from "../html.js";
import { draft, task } from "../store.js";
import { LABELS } from "../words.js";
import { asOptions, Input, Select } from "./controls.js";
import { Busy, Failure } from "./layout.js";

const CHOICES = {
  delimiter: { ",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Vertical bar", " ": "Space" },
  decimal: { ".": "Point", ",": "Comma" },
  thousands: { ",": "Comma", ".": "Point", "'": "Apostrophe", " ": "Space" },
  date_order: { dmy: "Day, month, year", mdy: "Month, day, year", ymd: "Year, month, day" },
};
const TYPED = {
  header_row: { type: "number", min: 0, hint: "0 if there is none" },
  encoding: { suggestions: ["utf-8", "utf-16", "cp1250", "cp1251", "cp1252", "shift_jis", "gb18030"] },
  sheet: {},
};
// A comma between two digits belongs to a number.
const LIST_SEPARATOR = /;|,(?!\d)|(?<!\d),/;

export const stem = (file) => file.name.replace(/\..*/, "");

export function guessesOf(dataset) {
  const guessed = Object.entries(dataset.read_as).filter(([name, value]) => name in LABELS && value !== null && value.length !== 0);
  return guessed.map(([name, value]) => `${LABELS[name]}: ${CHOICES[name]?.[value] ?? [value].flat().join(", ")}`);
}

export function chosenFile(name) {
  const choices = draft(`file ${name}`);
  const markers = () => choices.get("missing_values").split(LIST_SEPARATOR).map((each) => each.trim()).filter(Boolean);
  const options = () => ({
    ...Object.fromEntries(Object.keys({ ...CHOICES, ...TYPED }).map((option) => [option, choices.get(option)])),
    missing_values: markers(),
  });
  function request(fields) {
    if (!choices.get("file")) throw new Error("Choose a file first.");
    return { file: choices.get("file"), fields: { ...options(), ...fields } };
  }
  return { choices, file: choices.get("file", null), options, request, choose: (file) => choices.set("file", file) };
}

const discard = (dataset) => send("DELETE", `datasets/${dataset.id}`).catch(() => {});

// A chosen file that the service describes at once. It stays there only if it `isForTraining`.
export function describedFile(name, { isForTraining } = {}) {
  const source = chosenFile(name);
  const { choices } = source;
  const reading = task(`read ${name}`);

  function forget() {
    const unused = choices.get("unused");
    if (unused) discard(unused);
    choices.set("unused", null);
  }

  function read() {
    forget();
    choices.set("read with", JSON.stringify(source.options()));
    return reading.run(async (isLatest) => {
      const dataset = await call("POST", "datasets", source.request());
      if (isForTraining && isLatest()) choices.set("unused", dataset);
      else discard(dataset);
      return dataset;
    });
  }

  return {
    ...source,
    reading,
    read,
    isOutdated: choices.get("read with") !== JSON.stringify(source.options()),
    choose: (file) => (source.choose(file), read()),
    keep: () => choices.set("unused", null),
    clear: () => (forget(), reading.clear(), choices.clear()),
  };
}

export function FileChooser({ label, source, formats = "CSV, Excel, Parquet or JSON", isLarge }) {
  const take = (file) => file && source.choose(file);
  function onChange({ target }) {
    take(target.files[0]);
    target.value = ""; // Or choosing the same file again would go unnoticed.
  }
  function onDrop(event) {
    event.preventDefault();
    take(event.dataTransfer.files[0]);
  }
  return html`<label class="drop ${isLarge && !source.file ? "large" : ""}" onDragOver=${(event) => event.preventDefault()} onDrop=${onDrop}>
    <b>${source.file?.name ?? label}</b>
    <span>${source.file ? "Drop or choose another file" : `Drop a file here, or choose one: ${formats}`}</span>
    <input type="file" aria-label=${label} onChange=${onChange} />
  </label>`;
}

export function ReadingOptions({ source, isOpen }) {
  const { bind } = source.choices;
  const markers = source.options().missing_values.map((each) => `“${each}”`).join(" and ");
  const select = ([name, choices]) => html`<${Select} label=${LABELS[name]} options=${[["", "Guess"], ...Object.entries(choices)]} ...${bind(name)} />`;
  const input = ([name, more]) => html`<${Input} label=${LABELS[name]} placeholder="Guess" ...${more} ...${bind(name)} />`;
  // The browser keeps whether it is open, so that it never shuts under the user's hands.
  const open = (node) => void (node && isOpen && (node.open = true));
  return html`<details ref=${open}>
    <summary>Reading options</summary>
    <div class="fields">
      ${Object.entries(CHOICES).map(select)}
      ${Object.entries(TYPED).map(input)}
      <${Input} label=${LABELS.missing_values} hint=${markers || "Such as -999, unknown"} ...${bind("missing_values")} />
    </div>
    ${source.read && source.file && html`<div class="actions"><button type="button" class="quiet" onClick=${source.read}>Read it again</button></div>`}
  </details>`;
}

// When a file's rows were scored: the fields of its request, and the controls that set them.
export function eventTimeOf({ choices: { bind, get } }, names, hint) {
  const column = names.includes(get("at_column")) ? get("at_column") : "";
  const controls = html`<${Select} label=${LABELS.at_column} options=${asOptions(names, "None")} ...${bind("at_column")} value=${column} />
    ${!column && html`<${Input} label=${LABELS.at} type="date" hint=${hint} ...${bind("at")} />`}`;
  return { fields: column ? { at_column: column } : { at: get("at") }, controls };
}

// For a `describedFile`. Another file clears what the `work` made of the last one.
export function DescribedFileChooser({ label, source, work }) {
  const chooser = { ...source, choose: (file) => (work.clear(), source.choose(file)) };
  return html`<${FileChooser} label=${label} source=${chooser} />
    ${source.reading.isBusy && html`<${Busy}>Reading…<//>`}
    <${Failure} error=${source.reading.error} />
    <${ReadingOptions} source=${source} isOpen=${source.reading.error} />`;
}

export const looksLikeAnId = (column) => Boolean(column.reason?.includes("identifier"));

// Of a new file's columns, the one that names its rows: as in the model's table, or by its own looks.
export function idColumnOf(columns, model) {
  const known = new Map(model.columns.map((column) => [column.name, column]));
  return columns.find((column) => looksLikeAnId(known.get(column.name) ?? column))?.name ?? "";
}

// The file of a form. It is sent once, and every choice about it ends with it.
import { address, call, send } from "../api.js";
import { html } from "../html.js";
import { owner, resource, task } from "../store.js";
import { LABELS } from "../words.js";
import { asOptions, Input, Select } from "./controls.js";
import { Busy, Chips, Failure, Folded } from "./layout.js";

const TYPING_MS = 400;
const MOST_PERIODS_OF_A_GUESS = 3; // More could as well be the months in which customers joined.
const CHOICES = {
  delimiter: { ",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Vertical bar", " ": "Space" },
  decimal: { ".": "Point", ",": "Comma" },
  thousands: { ",": "Comma", ".": "Point", "'": "Apostrophe", " ": "Space" },
  date_order: { dmy: "Day, month, year", mdy: "Month, day, year", ymd: "Year, month, day" },
};
const NOTATIONS = ["decimal", "thousands", "date_order"];
const TYPED = {
  header_row: { type: "number", min: 0, hint: "0 if there is none" },
  encoding: { suggestions: ["utf-8", "utf-16", "cp1250", "cp1251", "cp1252", "shift_jis", "gb18030"] },
};
// A comma between two digits belongs to a number.
const LIST_SEPARATOR = /;|,(?!\d)|(?<!\d),/;

export const stem = (file) => file.name.replace(/\..*/, "");

const discard = (file) => file?.id && send("DELETE", `uploads/${file.id}`).catch(() => {});

// The state of the form called `form`. Its `file` is an upload, or stands for stored data sets.
// The `others` that came with it are related tables.
// With a `model`, that model's training settles how the file is read, and erasing its rows deletes the file.
export function fileOf(form, model) {
  const own = owner(`form ${form}`);
  const [held, choices, reading] = ["file", "choices", "reading"].map(own.draft);
  const [file, others] = [held.get("file", null), held.get("others", [])];
  // The outcome of sending the form is shown after its file has gone, so the screen owns that.
  const sending = task(`send ${form}`);

  function options() {
    const markers = reading.get("missing_values").split(LIST_SEPARATOR).map((each) => each.trim()).filter(Boolean);
    const set = ["sheet", ...Object.keys({ ...CHOICES, ...TYPED })].map((option) => [option, reading.get(option)]);
    return { ...Object.fromEntries(set), missing_values: markers };
  }

  // `related` has the upload for each related table's name.
  function request(fields, related = {}) {
    if (!file) throw new Error("Choose a file first.");
    const sent = Object.entries(related).flatMap(([name, { id, name: title }]) => [[`related.${name}_upload_id`, id], [`related.${name}_upload_name`, title]]);
    return { form: { upload_id: file.id, upload_name: file.name, ...options(), ...Object.fromEntries(sent), ...fields } };
  }

  const end = () => ([file, ...others].forEach(discard), own.end());

  // Returns the owner of the next file.
  function replace() {
    end();
    sending.clear();
    return owner(`form ${form}`);
  }

  function keep(holder, chosen, take) {
    holder.task("upload").run(async () => {
      const kept = [];
      try {
        for (const each of chosen) kept.push({ ...(await call("POST", address("uploads", { model: model?.name }), { form: { file: each } })), name: each.name });
        if (holder.isAlive()) take(holder.draft("file"), kept.splice(0));
      } finally {
        kept.forEach(discard);
      }
    });
  }

  // The first of the files is the table itself.
  const choose = (...chosen) => keep(replace(), chosen, (draft, [first, ...rest]) => draft.fill({ file: first, others: rest }));
  const add = (...chosen) => keep(own, chosen, (draft, kept) => draft.set("others", [...draft.get("others", []), ...kept]));
  const remove = (other) => (discard(other), held.set("others", others.filter((each) => each !== other)));
  const makeMain = (other) => held.fill({ file: other, others: others.map((each) => (each === other ? file : each)) });

  // The request to /train or /preview that has the fields of `config`.
  const learning = (config, related) => (file?.datasetIds ? { fields: { ...config, dataset_ids: file.datasetIds }, patience: 0 } : request({ config: JSON.stringify(config) }, related));

  // What the service makes of the file, asked again whenever the options or `config` change.
  function preview(name = "reading", config = {}, related = {}) {
    if (!file) return { isCurrent: !own.task("upload").isBusy };
    const asked = learning(config, related);
    const read = (signal) => call("POST", "preview", { ...asked, signal });
    return resource(`${name} of ${file.id ?? file.datasetIds}`, { read, edition: JSON.stringify(asked), pause: TYPING_MS });
  }

  // Wraps a form's action, so that the file ends once that has succeeded.
  const finishing = (action) => async (...given) => {
    const result = await action(...given);
    end();
    return result;
  };

  return { file, others, model, choices, reading, draft: own.draft, upload: own.task("upload"), sending, options, request, learning, preview, choose, add, remove, makeMain, replace, finishing };
}

// With `rank`, it takes several files, and the one of the lowest rank comes first.
export function FileChooser({ label, source: { file, upload, choose }, formats = "CSV, Excel, Parquet or JSON", isLarge, rank }) {
  const take = ([...files]) => files.length && choose(...(rank ? files.sort((a, b) => rank(a) - rank(b)) : [files[0]]));
  function onChange({ target }) {
    take(target.files);
    target.value = ""; // Or choosing the same file again would go unnoticed.
  }
  function onDrop(event) {
    event.preventDefault();
    take(event.dataTransfer.files);
  }
  return html`<label class="drop ${isLarge && !file ? "large" : ""}" onDragOver=${(event) => event.preventDefault()} onDrop=${onDrop}>
      <b>${file?.name ?? label}</b>
      <span>${file ? "Drop or choose another file" : `Drop a file here, or choose one: ${formats}`}</span>
      <input type="file" multiple=${Boolean(rank)} aria-label=${label} onChange=${onChange} />
    </label>
    ${upload?.isBusy && html`<${Busy}>Sending the file…<//>`}
    <${Failure} error=${upload?.error} />`;
}

// A preview knows no model, so its guesses of a notation are not what a model will go by.
function guessesOf({ read_as: found }, { model, reading }) {
  const holds = (name) => !model || !NOTATIONS.includes(name) || reading.get(name);
  const guessed = Object.entries(found).filter(([name, value]) => name in LABELS && value !== null && value.length !== 0 && holds(name));
  const texts = guessed.map(([name, value]) => `${LABELS[name]}: ${CHOICES[name]?.[value] ?? [value].flat().join(", ")}`);
  return NOTATIONS.every(holds) ? texts : [...texts, "Numbers and dates that read two ways: as in training"];
}

// How the file was read, and the options that change it.
export function Reading({ source }) {
  const { file, reading: { bind } } = source;
  if (!file) return null;
  const { data, error, isCurrent } = source.preview();
  const options = source.options();
  const select = ([name, choices]) => html`<${Select} label=${LABELS[name]} options=${[["", "Guess"], ...Object.entries(choices)]} ...${bind(name)} />`;
  const input = ([name, more]) => html`<${Input} label=${LABELS[name]} placeholder="Guess" ...${more} ...${bind(name)} />`;
  const markers = options.missing_values.map((each) => `“${each}”`).join(" and ");
  return html`<div key=${file.id}>
    ${data && file.id && html`<div><${Chips} texts=${guessesOf(data, source)} /></div>`}
    ${file.sheets?.length > 1 && html`<div class="fields roomy spaced"><${Select} label=${LABELS.sheet} options=${asOptions(file.sheets, "The fullest")} ...${bind("sheet")} /></div>`}
    ${file.id && html`<${Folded} title="Reading options" isOpen=${error || Object.entries(options).some(([name, value]) => name !== "sheet" && value.length)}>
      <div class="fields">
        ${Object.entries(CHOICES).map(select)}
        ${Object.entries(TYPED).map(input)}
        <${Input} label=${LABELS.missing_values} hint=${markers || "Such as -999, unknown"} ...${bind("missing_values")} />
      </div>
    <//>`}
    ${!isCurrent && html`<${Busy}>Reading…<//>`}
    <${Failure} isQuiet error=${error} />
  </div>`;
}

export const TableChooser = ({ label, source, rank }) => html`<${FileChooser} label=${label} source=${source} rank=${rank} /><${Reading} source=${source} />`;

// A form's columns, and whether it must wait for them.
export function columnsOf(source) {
  const { data, isCurrent } = source.preview();
  const columns = data?.columns ?? [];
  return { columns, names: columns.map((column) => column.name), isWaiting: !isCurrent || source.upload.isBusy };
}

export const words = (name) => name.toLowerCase().replace(/[\s_-]+/g, "");
const isADate = (column) => column.samples.length > 0 && column.samples.every((each) => /^\d{4}-\d\d(-\d\d|$)/.test(each));
const looksLikeAnId = ({ name, reason }) => /identifier|numbers the rows/.test(reason) || /(^|[\s_-])(id|Id|ID)$|[a-z]I[dD]$/.test(name);

export const columnNamed = (columns, name) => (name ? columns.find((column) => words(column.name) === words(name)) : undefined);
export const withoutDates = (columns) => columns.filter((column) => !isADate(column));

// The column that names a file's rows: the model's groups or its identifier, or else one that looks like that.
export function idColumnOf(columns, model) {
  const known = [model.validation.group_column, ...model.columns.filter(looksLikeAnId).map(({ name }) => name)];
  return known.map((name) => columnNamed(columns, name)).find(Boolean) ?? columns.find(looksLikeAnId);
}

// When a file's rows are from: the fields of its request, the controls that set them, and that in words.
// The guess is the model's time column, or else the one column of dates that all rows share, or nearly.
export function eventTimeOf(source, columns, hint) {
  const { bind, get } = source.choices;
  const dates = columns.filter(isADate);
  const shared = dates.filter(({ distinct }) => distinct <= MOST_PERIODS_OF_A_GUESS);
  const guess = columnNamed(dates, source.model.validation.time_column) ?? (shared.length === 1 ? shared[0] : null);
  const column = columns.find(({ name }) => name === get("at_column", guess?.name))?.name ?? "";
  const controls = html`<${Select} label=${LABELS.at_column} options=${asOptions(columns.map(({ name }) => name), "None")}
      hint="Such as the month that a row is about. Monitoring files the row under it." ...${bind("at_column")} value=${column} />
    ${!column && html`<${Input} label=${LABELS.at} type="date" hint=${hint} ...${bind("at")} />`}`;
  return { fields: column ? { at_column: column } : { at: get("at") }, controls, text: column ? `the dates in “${column}”` : get("at") || "today" };
}

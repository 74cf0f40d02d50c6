// One version: trying a row, scoring a file, moving an alias, and its training report.
import { call, multipart, send } from "./api.js";
import { card, chip, download, failure, field, form, h, note, percent, warnings, when } from "./dom.js";
import { stackScores } from "./models.js";
import { fileChooser } from "./reading.js";
import { reportCard } from "./reports.js";

export async function modelView(reference) {
  const model = await call("GET", `models/${reference}`);
  const aliases = h("div", {}, model.aliases.map(chip));
  const facts = `${percent(stackScores(model).accuracy)} accurate on held-out rows. Trained on ${model.row_count.toLocaleString()} rows`;
  return [
    h("h1", {}, model.id),
    note("Predicts ", h("b", {}, model.target), `. ${facts}, ${when(model.created_at)}.`),
    aliases,
    h("div", { class: "pair" }, tryCards(model), fileCard(model), aliasCard(model, aliases)),
    await reportCard("Training report", model.report_id).catch(failure),
  ];
}

function bars(entries, kind = "") {
  const lines = entries.map(([label, share]) => [
    h("span", { title: label }, label),
    h("progress", { max: 1, value: share, "aria-label": label }),
    h("span", {}, percent(share)),
  ]);
  return h("div", { class: `bars ${kind}` }, lines);
}

function tryCards(model) {
  const columns = model.columns.filter((column) => column.kind !== "ignored");
  const inputs = columns.map((column, at) =>
    h("input", { value: model.example_row[column.name], list: column.categories && `values-${at}`, placeholder: "missing" }),
  );
  const fields = columns.map((column, at) => {
    const options = column.categories?.slice(0, 200).map((value) => h("option", { value }));
    return field(column.name + (column.percentages ? " (12% or 0.12)" : ""), inputs[at], options && h("datalist", { id: `values-${at}` }, options));
  });
  const answer = h("div", { "aria-live": "polite" }, note("Press Predict to see what the stack and each member say."));

  async function predict() {
    const row = Object.fromEntries(columns.map((column, at) => [column.name, inputs[at].value]));
    const reply = await call("POST", "predict", { model: model.id, rows: [row], include_members: true });
    const [{ label, probabilities, members }] = reply.predictions;
    answer.replaceChildren(
      h("p", { class: "answer" }, label),
      bars(Object.entries(probabilities).sort((a, b) => b[1] - a[1]).slice(0, 6)),
      h("h3", {}, `Each member's probability of ${label}`),
      bars(Object.entries(members).map(([name, own]) => [name, own[label]]), "members"),
      warnings(reply.warnings) || "",
    );
  }
  return [card("Try a row", form("Predict", predict, h("div", { class: "fields long" }, fields))), card("Answer", answer)];
}

// The last cell of each row of the service's CSV, in which quoted cells may hold line ends.
function lastCells(csv) {
  const cells = [];
  for (const [, quoted, plain, end] of csv.matchAll(/(?:"([^"]*(?:""[^"]*)*)"|([^,\r]*))(,|\r\n)/g)) {
    if (end !== ",") cells.push(quoted?.replaceAll('""', '"') ?? plain);
  }
  return cells;
}

function fileCard(model) {
  const chooser = fileChooser("A table with the model's columns");
  const keep = h("input", { placeholder: "such as an ID" });
  async function score() {
    const fields = { ...chooser.options(), model: model.id, keep: keep.value };
    const reply = await send("POST", "predict/file", multipart(chooser.file(), fields));
    const scored = await reply.blob();
    download(scored, `${chooser.file().name.replace(/\.[^.]*$/, "")}-scored.csv`);
    const messages = lastCells(await scored.text()).slice(1);
    const warned = messages.filter(Boolean);
    const count = warned.length ? `, ${warned.length.toLocaleString()} with a warning in the last column` : "";
    const shown = [...new Set(warned)].slice(0, 3).map((message) => ({ message }));
    return h("div", {}, note(`Scored ${messages.length.toLocaleString()} rows${count}.`), warnings(shown));
  }
  const extra = h("div", { class: "fields" }, field("Column to keep", keep));
  return card("Score a file", form("Score and download", score, chooser.controls, extra));
}

function aliasCard(model, shown) {
  const alias = h("input", { value: "production", required: true });
  async function move() {
    const path = `models/${model.name}/aliases/${encodeURIComponent(alias.value)}`;
    shown.replaceChildren(...(await call("PUT", path, { version: model.version })).aliases.map(chip));
    return h("p", { class: "note", role: "status" }, `${model.name}@${alias.value} now answers with ${model.id}.`);
  }
  return card(
    "Move an alias",
    note(`Clients that ask for ${model.name}@alias switch at once, and no request fails.`),
    form("Point it here", move, h("div", { class: "fields" }, field("Alias", alias))),
  );
}

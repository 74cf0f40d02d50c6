// From a dropped file to a running job, and watching that job.
import { call, multipart, send } from "./api.js";
import { card, chip, failure, field, form, h, note, select, table, warnings } from "./dom.js";
import { readingOptions } from "./reading.js";

const KINDS = ["number", "category", "datetime", "ignored"];

export async function trainView() {
  const result = h("div");
  const title = h("b", {}, "Drop a table here, or choose a file");
  const input = h("input", { type: "file", onchange: () => open(input.files[0]) });
  const zone = h("label", { class: "drop" }, title, "CSV, Excel, Parquet or JSON, with one row per case", input);
  zone.addEventListener("dragover", (event) => (event.preventDefault(), zone.classList.add("over")));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => (event.preventDefault(), open(event.dataTransfer.files[0])));
  let unused = null;

  async function open(file, options = readingOptions()) {
    if (!file) return;
    zone.className = "drop used";
    title.textContent = file.name;
    result.replaceChildren(card("Reading the file", h("progress", { "aria-label": "Reading" })));
    const again = form("Read it again", () => open(file, options), options.fields);
    try {
      const dataset = await call("POST", "datasets", multipart(file, options.values()));
      if (unused) send("DELETE", `datasets/${unused}`).catch(() => {});
      unused = dataset.id;
      result.replaceChildren(...datasetCards(file, dataset, again));
      result.querySelector("select").focus({ preventScroll: true });
    } catch (error) {
      result.replaceChildren(card("The file could not be read", failure(error), again));
    }
  }

  const active = (await call("GET", "jobs")).items.filter((job) => !job.finished_at);
  const lines = active.map((job) => [h("a", { href: `#/jobs/${job.id}` }, job.id), job.kind, job.stage]);
  return [
    h("h1", {}, "Train a classifier"),
    note("Foldstack fits several different models to your table, and stacks them into one."),
    zone,
    result,
    active.length > 0 && card("In progress", table(["Job", "Kind", "Stage"], lines)),
  ];
}

function datasetCards(file, dataset, again) {
  const { columns } = dataset;
  const likely = columns.findLast((each) => each.kind !== "ignored" && each.distinct <= 20) ?? columns.at(-1);
  const stem = file.name.toLowerCase().replace(/\..*/, "").replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "");
  const target = select(columns.map((each) => each.name), likely.name);
  const name = h("input", { value: stem.slice(0, 64) || "model", required: true });
  const preset = select(["auto", "fast", "nair2022", "chen2017"], "auto");
  const limit = h("input", { type: "number", min: 1, placeholder: "default" });
  const kinds = columns.map((each) => select(KINDS, each.kind, { "aria-label": `Kind of ${each.name}` }));

  async function train() {
    const chosen = columns.map((each, at) => [each.name, kinds[at].value]);
    const changed = chosen.filter(([column, kind], at) => kind !== columns[at].kind && column !== target.value);
    const job = await call("POST", "train", {
      dataset_id: dataset.id,
      target: target.value,
      name: name.value,
      time_limit: Number(limit.value) || null,
      column_kinds: Object.fromEntries(changed),
      recipe: { preset: preset.value },
    });
    location.hash = `#/jobs/${job.id}`;
  }

  const guesses = Object.entries(dataset.read_as).filter(([, value]) => value !== null && value.length !== 0);
  const controls = [field("Column to predict", target), field("Model name", name), field("Preset", preset)];
  const lines = columns.map((each, at) => [
    each.name,
    kinds[at],
    each.distinct.toLocaleString(),
    each.missing.toLocaleString(),
    note(each.reason),
  ]);
  return [
    card("What to predict", form("Train", train, h("div", { class: "fields" }, controls, field("Time limit, seconds", limit)))),
    card(
      `How it was read: ${dataset.row_count.toLocaleString()} rows, ${columns.length} columns`,
      guesses.map(([option, value]) => chip(`${option}: ${JSON.stringify(value)}`)),
      warnings(dataset.warnings),
      h("details", {}, h("summary", {}, "Read it another way"), again),
      table(["Column", "Kind", "Distinct", "Missing", "Note"], lines),
    ),
  ];
}

export async function jobView(id) {
  const bar = h("progress", { max: 1, value: 0, "aria-label": "Progress" });
  const stage = h("p", { class: "note", role: "status" });
  const cancel = form("Cancel", async () => void (await send("POST", `jobs/${id}/cancel`)));
  cancel.querySelector("button").className = "quiet";
  const panel = card("Progress", bar, stage, cancel);
  const address = location.hash;

  async function follow() {
    while (location.hash === address) {
      const job = await call("GET", `jobs/${id}?wait=0.4`);
      bar.value = job.progress;
      stage.textContent = `${Math.round(100 * job.progress)}%: ${job.stage}`;
      if (!job.finished_at || location.hash !== address) continue;
      if (job.status !== "succeeded") throw new Error(job.error?.detail ?? "The job was cancelled.");
      return location.replace(job.model_id ? `#/models/${job.model_id}` : `#/reports/${job.report_id}`);
    }
  }

  follow().catch((error) => cancel.replaceWith(failure(error)));
  return [h("h1", {}, "Training"), note("You can leave this page. The job goes on without it."), panel];
}

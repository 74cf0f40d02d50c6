// All versions, and comparing them on a labelled file.
import { call, multipart } from "./api.js";
import { card, chip, form, h, note, percent, when } from "./dom.js";
import { listing } from "./listing.js";
import { fileChooser } from "./reading.js";

export const stackScores = (model) => model.leaderboard.find((entry) => entry.kind === "stack").metrics;

export async function modelsView() {
  const headings = ["Compare", "Model", "Aliases", "Predicts", "Accuracy", "Log loss", "Rows", "Trained"];
  const list = await listing("models", headings, (model) => [
    h("input", { type: "checkbox", value: model.id, "aria-label": `Compare ${model.id}` }),
    h("a", { href: `#/models/${model.id}` }, model.id),
    model.aliases.map(chip),
    model.target,
    percent(stackScores(model).accuracy),
    stackScores(model).log_loss.toFixed(4),
    model.row_count.toLocaleString(),
    when(model.created_at),
  ]);
  if (!list) return [h("h1", {}, "Models"), note("There are none yet. ", h("a", { href: "#/train" }, "Train one"), ".")];

  const chooser = fileChooser("Labelled rows that the models have not seen");
  async function compare() {
    const models = [...list.querySelectorAll(":checked")].map((box) => box.value);
    if (!models.length) throw new Error("Tick the models to compare in the list above.");
    const report = await call("POST", "evaluate", multipart(chooser.file(), { ...chooser.options(), models }));
    location.hash = `#/reports/${report.id}`;
  }
  return [
    h("h1", {}, "Models"),
    note("Scores are from training, on rows that were held out."),
    card("Versions", list),
    card("Is one really better?", note("Tick two versions, or one to score it alone."), form("Compare", compare, chooser.controls)),
  ];
}

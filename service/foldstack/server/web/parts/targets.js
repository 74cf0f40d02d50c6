// A model with several targets, and its view of one of them.
import { html } from "../html.js";
import { draft } from "../store.js";
import { metricName, score, stackOf, TASKS } from "../words.js";
import { asOptions, Select } from "./controls.js";
import { Card, Note, Table } from "./layout.js";

export const targetsOf = (model) => (model.targets ? Object.keys(model.targets) : [model.target]);

// The model as if it had only this target. `part` names that within its reports.
export const viewOf = (model, name) => (model.targets && Object.hasOwn(model.targets, name) ? { ...model, ...model.targets[name], target: name, part: name, siblings: targetsOf(model), targets: undefined } : model);

// A report or a monitoring resource, narrowed to the target that `model` is a view of.
export const partOf = (from, { part }) => (part && from.data ? { ...from, data: { ...from.data, ...from.data.targets?.[part], targets: undefined } } : from);

// Draws a screen for all the targets together, or for the one that the user picks.
export const byTarget = (Screen) => ({ model }) => {
  const choice = draft(`shown target ${model.id}`).bind("target");
  return html`${model.targets && html`<div class="fields"><${Select} label="Target" options=${asOptions(targetsOf(model), "All together")} ...${choice} /></div>`}
    <${Screen} model=${viewOf(model, choice.value)} />`;
};

export function TargetsCard({ model }) {
  function row([name, { task, metric, leaderboard }]) {
    const scores = [stackOf(leaderboard), leaderboard.find(({ kind }) => kind === "no_skill")].map((entry) => entry.metrics[metric]);
    return [name, TASKS[task], metricName(metric), ...scores.map((each) => score(metric, each, scores))];
  }
  return html`<${Card} title="Each target">
    <${Table} stacked label="Targets" headings=${["Target", "Holds", "Score", "This model", "No model"]} rows=${Object.entries(model.targets).map(row)} />
    <${Note}>Pick a target above to see the rest of this screen for it alone.<//>
  <//>`;
}

export function TagsCard({ model, stack }) {
  const row = ({ label, support, precision, recall, f1 }) => [label, support, score("recall", model.thresholds[label]), score("precision", precision), score("recall", recall), score("f1", f1)];
  return html`<${Card} title="Each tag">
    <${Table} tall label="Tags" headings=${["Tag", "Rows", "Threshold", "Precision", "Recall", "F1"]} rows=${stack.per_class.map(row)} />
    <${Note}>A row gets each tag whose probability is above that tag's threshold.<//>
  <//>`;
}

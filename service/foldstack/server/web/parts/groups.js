// The groups of the protected columns, as a report or monitoring measured them.
import { html } from "../html.js";
import { amount, percent, whole } from "../numbers.js";
import { Card, Note, Table, Warnings } from "./layout.js";

const MEASURES = {
  selection_rate: ["Selection rate", percent],
  base_rate: ["Actual rate", percent],
  recall: ["Recall", percent],
  false_positive_rate: ["False positive rate", percent],
  mean_prediction: ["Mean prediction", amount],
  mean_actual: ["Actual mean", amount],
  mae: ["Mean absolute error", amount],
};

function Groups({ column, label, groups, disparities }) {
  const measures = Object.entries(MEASURES).filter(([name]) => groups.some((group) => name in group));
  function cell(group, name, write) {
    const { low, high } = group.intervals[name] ?? {};
    return name in group ? [write(group[name]), low != null && html` <small>${write(low)} to ${write(high)}</small>`] : "–";
  }
  const row = (group) => [`${group.value || "(empty)"}${group.small ? " (small)" : ""}`, whole(group.row_count), ...measures.map(([name, [, write]]) => cell(group, name, write))];
  return html`<h3>By “${column}”${label !== null && `, where selected means predicted as “${label}”`}</h3>
    <${Warnings} list=${disparities.map((message) => ({ message }))} />
    <${Table} stacked label="Groups by ${column}" headings=${["Group", "Rows", ...measures.map(([, [heading]]) => heading)]} rows=${groups.map(row)} />`;
}

export const GroupsCard = ({ fairness }) => fairness.length > 0 && html`<${Card} title="How does it treat each group?">
  ${fairness.map((each) => html`<${Groups} ...${each} />`)}
  <${Note}>These are measurements, with their 95% ranges. They do not say whether the model is fair or lawful. A small group has too few rows to tell much.<//>
<//>`;

// Choosing when a model of two classes says the positive one.
import { startJob } from "../../api.js";
import { html } from "../../html.js";
import { Chart, ticksFor } from "../../parts/charts.js";
import { Form, Input } from "../../parts/controls.js";
import { Card, Loaded, Note } from "../../parts/layout.js";
import { draft, resource, task } from "../../store.js";
import { amount, percent, whole } from "../../words.js";
import { toJob } from "../jobs.js";

const axisPercent = (share) => share.toLocaleString([], { style: "percent", maximumFractionDigits: 2 });
const least = (items, measure) => items.reduce((a, b) => (measure(b) < measure(a) ? b : a));

// What each threshold does to the training report's rows, from the lowest threshold up.
function cutsOf({ threshold_table: table, curves }) {
  const positives = table[0].true_positives + table[0].false_negatives;
  const { x, y, thresholds } = curves.find((curve) => curve.kind === "precision_recall");
  const drawn = thresholds.map((threshold, at) => ({ threshold, caught: positives * x[at], alarms: positives * x[at] * (1 / y[at] - 1) }));
  const tabled = table.map((row) => ({ threshold: row.threshold, caught: row.true_positives, alarms: row.false_positives, isInUse: row.in_use }));
  const usable = drawn.filter((cut) => cut.caught > 0 && cut.threshold > 0 && cut.threshold < 1);
  const distinct = new Map([...usable, ...tabled].map((cut) => [cut.threshold, { ...cut, missed: positives - cut.caught }]));
  return [...distinct.values()].sort((a, b) => a.threshold - b.threshold);
}

export function Decision({ model }) {
  function view(report) {
    const stack = report.entries.find((entry) => entry.kind === "stack");
    return stack.threshold_table.length
      ? html`<${Chooser} model=${model} cuts=${cutsOf(stack)} rows=${report.row_count} />`
      : html`<${Note}>This version's report has no thresholds. <a href="#/models/${model.id}/retrain">Retrain it</a> to choose one.<//>`;
  }
  return html`<${Card} title="When should it say “${model.positive_class}”?"><${Loaded} from=${resource(`reports/${model.report_id}`)}>${view}<//><//>`;
}

function Chooser({ model, cuts, rows }) {
  const { bind, get, set } = draft(`decision ${model.id}`);
  const [alarmCost, missCost] = ["false_positive_cost", "false_negative_cost"].map((name) => bind(name, model.decision?.[name] ?? 1));
  const place = get("place", cuts.findIndex((cut) => cut.isInUse));
  const chosen = cuts[place];
  const choose = (cut) => set("place", cuts.indexOf(cut));
  const recall = (cut) => cut.caught / (cut.caught + cut.missed);
  const precision = (cut) => cut.caught / (cut.caught + cut.alarms);
  const cost = (cut) => cut.alarms * alarmCost.value + cut.missed * missCost.value;
  const line = (name, measure) => ({ name, points: cuts.map((cut) => [cut.threshold, measure(cut)]).filter(([, y]) => Number.isFinite(y)) });
  const axes = {
    xTicks: ticksFor(cuts.map((cut) => cut.threshold)),
    xText: axisPercent,
    xTitle: "Threshold",
    marker: chosen.threshold,
    pick: (threshold) => choose(least(cuts, (cut) => Math.abs(cut.threshold - threshold))),
  };
  const description = `Says ${model.positive_class} above ${percent(chosen.threshold)}`;
  const adopt = () => startJob("train", { from_model: model.id, decision: { threshold: chosen.threshold }, description });
  const figure = (name, value) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`;
  return html`<${Note}>It says so when the probability is above a threshold. A lower one catches more, and raises more false alarms.
      ${` The figures are for ${whole(rows)} held-out rows${model.weight_column ? ", weighted" : ""}.`}<//>
    <div class="pair">
      <${Chart} title="What it catches" yText=${axisPercent} lines=${[line("Share that is caught", recall), line("Share of alarms that are right", precision)]} ...${axes} />
      <${Chart} title="What the mistakes cost" yText=${amount} lines=${[line("False alarms and misses together", cost)]} ...${axes} />
    </div>
    <${Form} task=${task(`decide ${model.id}`)} action=${adopt} next=${toJob} button="Make a version with this threshold" doing="Starting…">
      <${Input} label="Threshold" type="range" min="0" max=${cuts.length - 1} aria-valuetext=${percent(chosen.threshold)}
        hint="Left catches more, and right raises fewer false alarms." value=${place} set=${(value) => set("place", Number(value))} />
      <dl class="figures" aria-live="polite">
        ${figure(chosen.isInUse ? "Threshold, as now" : "Threshold", percent(chosen.threshold))}
        ${figure("Caught", `${whole(chosen.caught)} (${percent(recall(chosen))})`)}
        ${figure("Missed", whole(chosen.missed))}
        ${figure("False alarms", whole(chosen.alarms))}
        ${figure("Cost", amount(cost(chosen)))}
      </dl>
      <div class="fields">
        <${Input} label="Cost of a false alarm" type="number" min="0" step="any" ...${alarmCost} />
        <${Input} label="Cost of a miss" type="number" min="0" step="any" ...${missCost} />
        <button type="button" class="quiet" onClick=${() => choose(least(cuts, cost))}>Find the cheapest</button>
      </div>
    <//>`;
}

// Choosing when a model of two classes says the positive one.
import { startJob } from "../../api.js";
import { html } from "../../html.js";
import { amount, count, percent, roundPercent, whole } from "../../numbers.js";
import { Chart, ticksFor } from "../../parts/charts.js";
import { Input } from "../../parts/controls.js";
import { RuleInput } from "../../parts/decisions.js";
import { Form } from "../../parts/form.js";
import { Card, Facts, Loaded, Note } from "../../parts/layout.js";
import { successionOf } from "../../parts/versions.js";
import { draft, resource, task } from "../../store.js";
import { stackOf } from "../../words.js";
import { following } from "../jobs.js";

const ROUNDING = 1e-9;

const least = (items, measure) => items.reduce((a, b) => (measure(b) < measure(a) ? b : a));
const recall = (cut) => cut.caught / (cut.caught + cut.missed);
const precision = (cut) => cut.caught / (cut.caught + cut.falsePositives);

// What each threshold does to the training report's rows, from the lowest threshold up.
function cutsOf({ threshold_table: table, curves }) {
  const positives = table[0].true_positives + table[0].false_negatives;
  const { x, y, thresholds } = curves.find((curve) => curve.kind === "precision_recall");
  const drawn = thresholds.map((threshold, at) => ({ threshold, caught: positives * x[at], falsePositives: positives * x[at] * (1 / y[at] - 1) }));
  const tabled = table.map((row) => ({ threshold: row.threshold, caught: row.true_positives, falsePositives: row.false_positives, isInUse: row.in_use }));
  const usable = drawn.filter((cut) => cut.caught > 0 && cut.threshold > 0 && cut.threshold < 1);
  const distinct = new Map([...usable, ...tabled].map((cut) => [cut.threshold, { ...cut, missed: positives - cut.caught }]));
  return [...distinct.values()].sort((a, b) => a.threshold - b.threshold);
}

export function Decision({ model }) {
  function view(report) {
    const stack = stackOf(report.entries);
    return stack.threshold_table.length
      ? html`<${Chooser} model=${model} cuts=${cutsOf(stack)} rows=${report.row_count} />`
      : html`<${Note}>This version's report has no thresholds. <a href="#/models/${model.id}/retrain">Retrain it</a> to choose one.<//>`;
  }
  return html`<${Card} title="When should it say “${model.positive_class}”?"><${Loaded} from=${resource(`reports/${model.report_id}`)}>${view}<//><//>`;
}

function Chooser({ model, cuts, rows }) {
  const { bind, get, set } = draft(`decision ${model.id}`);
  const costs = ["false_positive_cost", "false_negative_cost"].map((field) => ({ field, ...bind(field, String(model.decision?.[field] ?? 1)) }));
  const leastRecall = bind("min_recall", String(Math.round(1e6 * (model.decision?.min_recall ?? 0.8)) / 1e4));
  const place = get("place", cuts.findIndex((cut) => cut.isInUse));
  const chosen = cuts[place];
  const choose = (cut) => set("place", cuts.indexOf(cut));
  const hasCosts = costs.every(({ value }) => Number(value) > 0);
  const cost = (cut) => (hasCosts ? cut.falsePositives * costs[0].value + cut.missed * costs[1].value : NaN);
  const line = (name, measure) => ({ name, points: cuts.map((cut) => [cut.threshold, measure(cut)]).filter(([, y]) => Number.isFinite(y)) });
  const axes = {
    xTicks: ticksFor(cuts.map((cut) => cut.threshold)),
    xText: roundPercent,
    xTitle: "Threshold",
    marker: chosen.threshold,
    pick: (threshold) => choose(least(cuts, (cut) => Math.abs(cut.threshold - threshold))),
  };

  function reachRecall() {
    const found = cuts.findLast((cut) => 100 * recall(cut) >= leastRecall.value - ROUNDING);
    if (!found) throw new Error(`No threshold here reaches that recall. The most is ${percent(recall(cuts[0]))}.`);
    choose(found);
  }

  const threshold = percent(chosen.threshold, [cuts[place - 1]?.threshold, cuts[place + 1]?.threshold]);
  const description = `Says ${model.positive_class} above ${threshold}`;
  const adopt = () => startJob("train", { fields: { from_model: model.id, decision: { threshold: chosen.threshold }, description } });
  const weighed = (name) => (model.weight_column ? `${name}, in weight` : name);
  const size = model.weight_column ? amount : whole;
  const figures = {
    [chosen.isInUse ? "Threshold, as now" : "Threshold"]: threshold,
    Recall: percent(recall(chosen)),
    Precision: chosen.caught + chosen.falsePositives > 0 && percent(precision(chosen)),
    [weighed("Caught")]: size(chosen.caught),
    [weighed("Missed")]: size(chosen.missed),
    [weighed("False positives")]: size(chosen.falsePositives),
    Cost: hasCosts && amount(cost(chosen)),
  };
  return html`<${Note}>It says so when the probability is above a threshold. A lower one catches more, and gives more false positives.
      ${` The figures are for ${count(rows, "row")} that it was not fitted on.`}${model.weight_column && ` They are sums of “${model.weight_column}”, and not numbers of rows.`}<//>
    <div class="pair">
      <${Chart} title="What it catches" yText=${roundPercent} lines=${[line("Recall: the share that is caught", recall), line("Precision: the share of flags that are right", precision)]} ...${axes} />
      <${Chart} title="What the mistakes cost" yText=${amount} lines=${[line("False positives and misses together", cost)]} ...${axes} />
    </div>
    <${Input} label="Threshold" type="range" min="0" max=${cuts.length - 1} aria-valuetext=${threshold}
      hint="Left catches more, and right gives fewer false positives." value=${place} set=${(value) => set("place", Number(value))} />
    <div aria-live="polite"><${Facts} isLarge facts=${figures} /></div>
    <div class="pair">
      <${Form} quiet isHarmless task=${task("reach")} action=${reachRecall} button="Find that recall">
        <div class="fields"><${RuleInput} field="min_recall" ...${leastRecall} /></div>
      <//>
      <${Form} quiet isHarmless task=${task("cheapest")} action=${() => choose(least(cuts, cost))} button="Find the cheapest">
        <div class="fields">${costs.map((each) => html`<${RuleInput} ...${each} />`)}</div>
      <//>
    </div>
    <h3>Use it</h3>
    <${Note}>This makes a new version, and ${model.id} stays as it is. ${successionOf(model.name)}<//>
    <${Form} task=${task(`decide ${model.id}`)} action=${adopt} next=${following} button="Make a version with this threshold" doing="Starting…" />`;
}

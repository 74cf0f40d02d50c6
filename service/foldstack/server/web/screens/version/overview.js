// A version's first screen: whether it is any good, what to expect of it, and whether it is still well.
import { html } from "../../html.js";
import { prose } from "../../messages.js";
import { count, percent } from "../../numbers.js";
import { Bars, Ranges } from "../../parts/charts.js";
import { GroupsCard } from "../../parts/groups.js";
import { Card, Facts, Folded, Loaded, Note, UseLink, Verdict, Warnings } from "../../parts/layout.js";
import { seriesFacts } from "../../parts/series.js";
import { DriftChart, EVER, monitoringOf, ScoreChart, statusOf } from "../../parts/status.js";
import { partOf, TagsCard, TargetsCard } from "../../parts/targets.js";
import { resource } from "../../store.js";
import { headlinesOf, isLoss, metricName, score, scoreAndRange, stackOf, taskOf } from "../../words.js";
import { PutLive } from "./manage.js";
import { Training } from "./training.js";

const MOST_IMPORTANT = 8;
const NO_SKILL = { classification: "giving every row the same probabilities, those of the whole table", regression: "giving every row the average", forecasting: "repeating the last season", multilabel: "giving every row the tags' shares of the whole table", multi_target: "giving every row each target's average" };
const OTHER_GUESSES = { recent_average: "giving every row the average of the latest rows", last_value: "repeating the last value" };

function direction(model, metric) {
  const best = taskOf(model.task)?.best_at[metric];
  return `${best != null ? `nearer ${score(metric, best)}` : isLoss(model, metric) ? "lower" : "higher"} is better`;
}

// The model's own metric, unless a useless model can score well on it, or has no such score.
function metricOfSkill({ metric, custom_metric: custom, task, leaderboard }) {
  const isDegenerate = custom ? custom.is_degenerate : taskOf(task)?.degenerate.includes(metric);
  const isScored = leaderboard.some((entry) => entry.kind === "no_skill" && entry.metrics[metric] != null);
  return isDegenerate || !isScored ? taskOf(task)?.headlines[0] ?? metric : metric;
}

const rowsNamed = ({ time_column: time, group_column: group }) => ({
  later: "On later rows",
  new_groups: `On a new “${group}”`,
  known_groups: `On a known “${group}”`,
  similar: time ? "On rows from the training period" : "On rows like those of training",
});

// The toughest of the answers that take no skill, and how the report's test against it came out.
function skillOf(model, report) {
  const metric = metricOfSkill(model);
  const merit = (entry) => (isLoss(model, metric) ? -1 : 1) * entry.metrics[metric];
  const stack = stackOf(report.entries);
  const [rival] = report.entries.filter((entry) => entry.kind === "no_skill" && entry.metrics[metric] != null).sort((a, b) => merit(b) - merit(a));
  if (!rival || stack.metrics[metric] == null) return { stack, tone: "", verdict: "Not measured for this version" };
  const test = report.comparisons.find(({ a, b, metric: own }) => own === metric && [a, b].includes(stack.id) && [a, b].includes(rival.id));
  const lower = Math.round(100 - (100 * stack.metrics[metric]) / rival.metrics[metric]);
  const gain = isLoss(model, metric) && stack.metrics[metric] >= 0 && lower > 0 ? `${metricName(metric)} is ${lower}% lower` : `${metricName(metric)} is clearly better`;
  const rows = model.expected[0]?.rows ?? "similar";
  const where = rows === "similar" ? "" : ` ${rowsNamed(model.validation)[rows].replace("On", "on")}`;
  const [tone, verdict] = merit(stack) <= merit(rival) ? ["bad", `No. It does no better${where}.`]
    : test?.significant ? ["good", `Yes. ${gain}${where}.`] : ["doubtful", `Perhaps. Its lead${where} could be chance.`];
  return { stack, rival, tone, verdict };
}

export function Overview({ model }) {
  const [report, health] = [partOf(resource(`reports/${model.report_id}`), model), monitoringOf(model)];
  const skill = report.data && skillOf(model, report.data);
  const [tone, status] = statusOf(health);
  const codes = resource("serious-warnings").data ?? [];
  const { true: serious = [], false: others = [] } = Object.groupBy(model.warnings, ({ code }) => codes.includes(code));
  return html`<div class="verdicts">
      <div><h2>Is it better than no model?</h2><${Verdict} tone=${serious.length && skill?.tone === "good" ? "doubtful" : skill?.tone}>${skill?.verdict ?? (report.error ? "Unknown" : "Checking…")}<//></div>
      <div><h2>Is it still well?</h2><${Verdict} tone=${tone}>${status}<//></div>
    </div>
    <${Warnings} list=${serious} />
    <${PutLive} isBrief model=${model} />
    ${model.targets && html`<${TargetsCard} model=${model} />`}
    <div class="pair">
      <${Card} title="Against no model"><${Loaded} from=${report}>${() => html`<${Skill} model=${model} ...${skill} />`}<//><//>
      <${Expected} model=${model} rival=${skill?.rival} />
      <${model.forecasting ? Series : Importance} model=${model} />
      <${Health} model=${model} from=${health} />
    </div>
    ${model.thresholds && skill && html`<${TagsCard} model=${model} stack=${skill.stack} />`}
    <${GroupsCard} fairness=${report.data?.fairness ?? []} />
    <${Training} model=${model} fileName=${report.data?.file_name} />
    ${others.length > 0 && html`<${Folded} title="${count(others.length, "note")} from training"><${Warnings} list=${others} /><//>`}`;
}

function Skill({ model, stack, rival }) {
  function chart(metric) {
    const entries = [["This model", stack, ""], ["No model", rival, "grey"]].filter(([, entry]) => entry?.metrics[metric] != null);
    const values = entries.map(([, entry]) => entry.metrics[metric]);
    const bars = entries.map(([name, , look], at) => [name, Math.max(values[at], 0), score(metric, values[at], values), look]);
    return html`<h3>${metricName(metric)}, ${direction(model, metric)}</h3><${Bars} label=${metricName(metric)} bars=${bars} />`;
  }
  const meaning = rival && `“No model” is ${OTHER_GUESSES[rival.name] ?? NO_SKILL[model.task] ?? "an answer that takes no skill"}. `;
  return html`${headlinesOf(model).map(chart)}
    <${Note}>${meaning}The scores are on rows that the model was not fitted on. <a href="#/models/${model.id}/report">The report</a> has all of them.<//>`;
}

function Expected({ model, rival }) {
  const { expected } = model;
  const names = rowsNamed(model.validation);
  function chart(metric) {
    const known = expected.filter(({ metrics }) => metrics[metric]);
    const ranges = known.map(({ rows, metrics }) => ({ name: names[rows], ...metrics[metric], text: scoreAndRange(metric, metrics[metric]) }));
    const mark = rival?.metrics[metric] != null && { name: `No model: ${score(metric, rival.metrics[metric])}`, value: rival.metrics[metric] };
    return html`<h3>${metricName(metric)}, ${direction(model, metric)}</h3><${Ranges} label="Expected ${metricName(metric)}" ranges=${ranges} mark=${mark} />`;
  }
  return html`<${Card} title="What should we expect?">
    ${headlinesOf(model).map(chart)}
    <${Note}>The dot is the likeliest score, and the bar is its 95% range.${expected.length > 1 && " The first line is the cautious one."}<//>
  <//>`;
}

function Importance({ model }) {
  const shares = Object.entries(model.importance).sort((a, b) => b[1] - a[1]);
  const some = shares.length > MOST_IMPORTANT ? ` These are the first ${MOST_IMPORTANT} of ${shares.length}.` : "";
  return html`<${Card} title="What does it lean on?">
    <${Bars} label="Importance" bars=${shares.slice(0, MOST_IMPORTANT).map(([name, share]) => [name, share, percent(Math.round(1000 * share) / 1000)])} />
    <${Note}>${shares.length
      ? `Each column's share of the influence on all answers.${some} Check that each is known by the time that you need the prediction.`
      : "This version is from before that was measured. Retrain it to see."}<//>
  <//>`;
}

function Series({ model }) {
  return html`<${Card} title="What does it forecast?">
    <${Facts} facts=${seriesFacts(model.forecasting)} />
    <${Note}><a href="#/models/${model.id}/forecast">Forecast</a> plots each series with its backtests.<//>
  <//>`;
}

function Health({ model, from }) {
  const periods = monitoringOf(model, EVER).data?.periods ?? [];
  const metric = headlinesOf(model).find((each) => periods.some((period) => period.realised?.[each]));
  const view = (found) => html`<p>${prose(found.summary)}</p>
    ${periods.length > 0 && (metric ? html`<${ScoreChart} periods=${periods} metric=${metric} />` : !model.forecasting && html`<${DriftChart} periods=${periods} />`)}
    <${Note}>${periods.length
      ? html`<a href="#/models/${model.id}/monitoring">Monitoring</a> has the details, and takes the real outcomes.`
      : html`Monitoring begins with the first predictions. You can <${UseLink} model=${model} /> now.`}<//>`;
  return html`<${Card} title="How has it done since?"><${Loaded} from=${from}>${view}<//><//>`;
}

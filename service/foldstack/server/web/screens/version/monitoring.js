// How a version's rows and scores have gone over time.
import { html } from "../../html.js";
import { Chart } from "../../parts/charts.js";
import { Select } from "../../parts/controls.js";
import { Card, Loaded, Note, Table } from "../../parts/layout.js";
import { monitoringOf, Status } from "../../parts/status.js";
import { draft } from "../../store.js";
import { amount, count, mainMetrics, metricName, plain, prose, score, when, whole } from "../../words.js";
import { Outcomes } from "./outcomes.js";

const HOUR_MS = 3_600_000;
const SPANS_IN_HOURS = [["24", "The last day"], ["168", "The last week"], ["", "The latest rows and outcomes"], ["2160", "The last 90 days"], ["175200", "All that is kept"]];
const LARGE_DISTANCE = 0.1;

const shortTime = (time) => new Date(time).toLocaleString([], { year: "2-digit", month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
const distance = (value) => value.toFixed(2);

export function Monitoring({ model }) {
  const span = draft("monitoring").bind("hours");
  // On the hour, so that the address stays the same from one drawing to the next.
  const since = span.value && new Date((Math.floor(Date.now() / HOUR_MS) - span.value) * HOUR_MS).toJSON();
  const from = monitoringOf(model, since);
  const summary = (found) => html`<p><${Status} from=${from} /></p>
    <p>${prose(found.summary)}</p>
    <${Note}>${found.row_count
      ? `It has answered ${count(found.row_count, "row")}, and knows the real outcome of ${whole(found.labelled_count)}.`
      : html`Rows are counted as they are predicted. <a href="#/models/${model.id}/score">Score a file</a> to begin.`}<//>`;
  const found = from.data;
  return html`<${Card} title="Is it well?">
      <${Loaded} from=${from}>${summary}<//>
      <div class="fields roomy"><${Select} label="Over" options=${SPANS_IN_HOURS} ...${span} /></div>
    <//>
    ${found?.periods.length > 0 && html`<${OverTime} model=${model} ...${found} /><${Scores} ...${found} /><${Changes} ...${found} />`}
    <${Outcomes} model=${model} />`;
}

function OverTime({ model, periods, estimated, realised }) {
  const metrics = mainMetrics(estimated, realised);
  const metric = draft(`monitoring ${model.id}`).bind("metric", metrics.includes(model.metric) ? model.metric : metrics[0]);
  const middle = (period) => (Date.parse(period.start) + Date.parse(period.end)) / 2;
  const line = (name, measure) => ({ name, points: periods.map((each) => [middle(each), measure(each)]).filter(([, y]) => y != null) });
  const axis = { xTicks: [Date.parse(periods[0].start), Date.parse(periods.at(-1).end)], xText: shortTime };
  const large = { name: "Large from here", isGuide: true, points: axis.xTicks.map((time) => [time, LARGE_DISTANCE]) };
  const [expected, real] = ["estimated", "realised"].map((kind) => (period) => period[kind]?.[metric.value]?.value);
  const text = (value) => score(metric.value, value);
  const row = (each) => [when(each.start), whole(each.row_count), whole(each.labelled_count), text(expected(each)), text(real(each)), html`<${Note}>${each.drifted.join(", ")}<//>`];
  return html`<${Card} title="Over time">
    <div class="pair narrow">
      <${Chart} title="Rows" yText=${amount} lines=${[line("Answered", (each) => each.row_count), line("With a real outcome", (each) => each.labelled_count)]} ...${axis} />
      <${Chart} title="Change since training" yText=${amount} lines=${[line("The column that moved most", (each) => each.distance), large]} ...${axis} />
      ${metric.value && html`<${Chart} title=${metricName(metric.value)} yText=${text} lines=${[line("Expected", expected), line("Real", real)]} ...${axis} />`}
    </div>
    ${metric.value && html`<div class="fields roomy"><${Select} label="Score to show" options=${metrics.map((each) => [each, metricName(each)])} ...${metric} /></div>`}
    <details>
      <summary>As a table</summary>
      <${Table} tall label="Periods" headings=${["From", "Rows", "With an outcome", "Expected", "Real", "Changed"]} rows=${periods.map(row)} />
    </details>
  <//>`;
}

function Scores({ estimated, realised, assumption }) {
  function cell(metric, found) {
    const range = found?.low != null && html`<small>${score(metric, found.low)} to ${score(metric, found.high)}</small>`;
    return html`${score(metric, found?.value)} ${range}`;
  }
  const rows = mainMetrics(estimated, realised).map((metric) => [metricName(metric), cell(metric, estimated[metric]), cell(metric, realised?.[metric])]);
  return rows.length > 0 && html`<${Card} title="Scores">
    <${Note}>Real scores come from the outcomes that you add below. Expected ones need none. ${prose(assumption)}<//>
    <${Table} label="Scores" headings=${["Score", "Expected", "Real"]} rows=${rows} />
  <//>`;
}

function Changes({ columns, output }) {
  const row = (drift) => [
    drift.name,
    distance(drift.distance),
    drift.drifted ? html`<span class="status doubtful">Changed</span><${Note}>${plain(drift.change ?? "")}<//>` : "As in training",
  ];
  const all = [...(output ? [{ ...output, name: html`<b>Its answers</b>` }] : []), ...columns];
  return html`<${Card} title="What has changed since training">
    <${Note}>The distance is 0 for the same values, and 1 for none in common. A change counts if it is both large and beyond chance.<//>
    <${Table} tall stacked label="Changes" headings=${["Column", "Distance", "Verdict"]} rows=${all.map(row)} />
  <//>`;
}

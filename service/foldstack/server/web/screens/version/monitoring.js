// How a version's rows and scores have gone over time.
import { html } from "../../html.js";
import { prose } from "../../messages.js";
import { amount, count, whole } from "../../numbers.js";
import { Select } from "../../parts/controls.js";
import { GroupsCard } from "../../parts/groups.js";
import { Badge, Card, Facts, Folded, Loaded, ModelLinks, Note, Table, UseLink, Verdict } from "../../parts/layout.js";
import { DriftChart, EVER, LARGE_DISTANCE, monitoringOf, PeriodChart, ScoreChart, statusOf } from "../../parts/status.js";
import { versionsOf } from "../../parts/versions.js";
import { draft } from "../../store.js";
import { capitalised, headlinesOf, mainMetrics, metricName, score, scoreAndRange } from "../../words.js";
import { Actuals, Outcomes } from "./outcomes.js";

const HOUR_MS = 3_600_000;
const SPANS_IN_HOURS = [["", "All that is kept"], ["8760", "The last year"], ["2160", "The last 90 days"], ["168", "The last week"], ["24", "The last day"]];

const inUtc = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short", timeZone: "UTC" });
const dayOf = ({ periods }) => new Date(periods[0].start).toLocaleDateString([], { dateStyle: "medium", timeZone: "UTC" });

export function Monitoring({ model }) {
  const from = monitoringOf(model);
  const [tone, status] = statusOf(from);
  const live = (versionsOf(model.name).data?.items ?? []).filter((other) => other.aliases.length && other.id !== model.id).map(({ id }) => id);
  const summary = (found) => html`<${Verdict} tone=${tone}>${status}<//>
    <${Facts} isLarge facts=${Object.fromEntries(headlinesOf(model).map((metric) => [`${metricName(metric)}, real`, found.realised?.[metric] && score(metric, found.realised[metric].value)]))} />
    <p>${prose(found.summary)}</p>
    <${Note}>${found.row_count
      ? `Since ${dayOf(found)} it has answered ${count(found.row_count, "row")}, and the real outcome is known for ${whole(found.labelled_count)}.`
      : html`Rows are counted as they are predicted. To begin, <${UseLink} model=${model} />.`}
      ${live.length > 0 && html` This is about ${model.id} alone. Other versions that are live: <${ModelLinks} ids=${live} tab="monitoring" />.`}<//>`;
  const found = from.data;
  return html`<${Card} title="Is it well?"><${Loaded} from=${from}>${summary}<//><//>
    ${found?.periods.length > 0 && html`<${OverTime} model=${model} /><${Scores} model=${model} ...${found} />${!model.forecasting && html`<${Changes} ...${found} />`}`}
    <${GroupsCard} fairness=${found?.fairness ?? []} />
    ${found?.targets && html`<${Statuses} model=${model} ...${found} />`}
    <${model.forecasting ? Actuals : Outcomes} model=${model} />`;
}

function Statuses({ model, targets }) {
  function row([name, own]) {
    const [[tone, status], { metric }] = [statusOf({ data: own }), model.targets[name]];
    return [name, html`<${Badge} tone=${tone}>${status}<//>`, whole(own.labelled_count), metricName(metric), ...[own.realised, own.estimated].map((each) => score(metric, each?.[metric]?.value))];
  }
  return html`<${Card} title="Each target">
    <${Table} stacked label="Targets" headings=${["Target", "Status", "With an outcome", "Score", "Real", "Estimated"]} rows=${Object.entries(targets).map(row)} />
  <//>`;
}

function OverTime({ model }) {
  const { bind, get } = draft("over time");
  // On the hour, so that the address stays the same from one drawing to the next.
  const since = get("hours") ? new Date((Math.floor(Date.now() / HOUR_MS) - get("hours")) * HOUR_MS).toJSON() : EVER;
  const from = monitoringOf(model, since);
  const metrics = mainMetrics(model, from.data?.estimated, from.data?.realised);
  const metric = [get("metric"), model.metric, metrics[0]].find((each) => metrics.includes(each));

  function view({ periods }) {
    if (!periods.length) return html`<${Note}>It answered no row in that time.<//>`;
    const scores = (period) => ["estimated", "realised"].map((kind) => score(metric, period[kind]?.[metric]?.value));
    const row = (each) => [inUtc(each.start), whole(each.row_count), whole(each.labelled_count), ...scores(each), html`<${Note}>${each.drifted.join(", ")}<//>`];
    const rows = { Answered: (each) => each.row_count, "With a real outcome": (each) => each.labelled_count };
    return html`${metric && html`<${ScoreChart} periods=${periods} metric=${metric} />`}
      <div class="pair narrow">${!model.forecasting && html`<${DriftChart} periods=${periods} />`}<${PeriodChart} title="Rows" periods=${periods} measures=${rows} yText=${amount} /></div>
      <${Folded} title="As a table">
        <${Table} tall label="Periods" headings=${["From (UTC)", "Rows", "With an outcome", "Estimated", "Real", "Changed"]} rows=${periods.map(row)} />
      <//>`;
  }

  return html`<${Card} title="Over time">
    <div class="fields">
      <${Select} label="Over" options=${SPANS_IN_HOURS} ...${bind("hours")} />
      ${metric && html`<${Select} label="Score to show" options=${metrics.map((each) => [each, metricName(each)])} ...${bind("metric")} value=${metric} />`}
    </div>
    <${Loaded} from=${from}>${view}<//>
  <//>`;
}

function Scores({ model, estimated, realised, assumption, periods }) {
  const row = (metric) => [metricName(metric), ...[realised, estimated].map((own) => scoreAndRange(metric, own?.[metric]))];
  const rows = mainMetrics(model, estimated, realised).map(row);
  return rows.length > 0 && html`<${Card} title="Scores since ${dayOf({ periods })}">
    <${Table} wraps label="Scores" headings=${["Score", "Real", "Estimated"]} rows=${rows} />
    <p class="note spaced">Real scores come from the outcomes that you add below. ${prose(assumption)}</p>
  <//>`;
}

function Changes({ columns, output, status }) {
  const row = (drift) => [
    drift.name,
    drift.distance.toFixed(2),
    drift.drifted ? html`<${Badge} tone="doubtful">Changed<//><${Note}>${capitalised(drift.change ?? "")}<//>`
      : status === "waiting" || drift.distance >= LARGE_DISTANCE ? "Too few rows to tell" : "As in training",
  ];
  const all = [...(output ? [{ ...output, name: html`<b>Its answers</b>` }] : []), ...columns];
  return html`<${Card} title="What has changed since training">
    <${Note}>The distance is 0 for the same values, and 1 for none in common. A change counts if it is both large and beyond chance.<//>
    <${Table} tall stacked label="Changes" headings=${["Column", "Distance", "Verdict"]} rows=${all.map(row)} />
  <//>`;
}

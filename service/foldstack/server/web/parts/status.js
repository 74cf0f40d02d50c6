// Whether a version is well, now and over time.
import { address } from "../api.js";
import { html } from "../html.js";
import { amount } from "../numbers.js";
import { regularly, resource } from "../store.js";
import { metricName, score } from "../words.js";
import { Chart, timeAxis } from "./charts.js";
import { Badge } from "./layout.js";
import { partOf } from "./targets.js";

const COLUMNS_NAMED = 2;
export const LARGE_DISTANCE = 0.1;
const STATUSES = {
  ok: ["good", "Looks well"],
  drifted: ["doubtful", "Its rows have changed"],
  contradicted: ["bad", "Not scoring as expected"],
  waiting: ["", "Too few rows yet"],
  unmonitored: ["", "Not monitored"],
};
export const EVER = "1971-01-01";

export const monitoringOf = (model, since) => partOf(resource(address(`models/${model.id}/monitoring`, { since }), { every: regularly }), model);

// The tone and the words of a status, which name the columns that have drifted.
export function statusOf({ data, error }) {
  if (!data || error) return ["", error ? "Status unknown" : "Checking…"];
  const [tone, text] = STATUSES[data.status];
  const names = data.status === "waiting" ? [] : data.columns.filter((column) => column.drifted).map((column) => column.name);
  const more = names.length > COLUMNS_NAMED ? ` and ${names.length - COLUMNS_NAMED} more` : "";
  const lead = data.status === "drifted" ? ": " : ". Changed: ";
  return [tone, names.length ? `${text}${lead}${names.slice(0, COLUMNS_NAMED).join(", ")}${more}` : text];
}

export function StatusLink({ model }) {
  const [tone, text] = statusOf(monitoringOf(model));
  return html`<a class="bare" href="#/models/${model.id}/monitoring"><${Badge} tone=${tone}>${text}<//></a>`;
}

// A chart over monitoring's periods. Each of `measures` gives a period's value.
export function PeriodChart({ periods, measures, guide, ...rest }) {
  const start = (period) => Date.parse(period.start);
  const axis = timeAxis(periods.map(start));
  const line = ([name, measure]) => ({ name, points: periods.map((each) => [start(each), measure(each)]).filter(([, y]) => y != null) });
  const guides = guide ? [{ name: guide.name, isGuide: true, points: axis.xEnds.map((time) => [time, guide.value]) }] : [];
  const flags = { name: "Columns had changed", xs: periods.filter((each) => each.drifted.length).map(start) };
  return html`<${Chart} lines=${[...Object.entries(measures).map(line), ...guides]} flags=${flags} ...${axis} ...${rest} />`;
}

export function ScoreChart({ periods, metric }) {
  const measures = { "Estimated without outcomes": (period) => period.estimated[metric]?.value, Real: (period) => period.realised?.[metric]?.value };
  return html`<${PeriodChart} title=${metricName(metric)} periods=${periods} measures=${measures} yText=${(value) => score(metric, value)} />`;
}

export function DriftChart({ periods }) {
  const [measures, guide] = [{ "The column that changed most": (period) => period.distance }, { name: "Above this line a change is large", value: LARGE_DISTANCE }];
  return html`<${PeriodChart} title="Change since training" periods=${periods} measures=${measures} guide=${guide} yText=${amount} />`;
}

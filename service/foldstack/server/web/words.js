// Numbers, times and the API's names, as the page says them.
import { html } from "./html.js";
import { resource } from "./store.js";

const LONGEST_NAME = 64;

// The label of the control that sets each of the API's fields.
export const LABELS = {
  target: "Column to predict",
  task: "What it holds",
  name: "Model name",
  time_limit: "Time limit, seconds",
  metric: "Judge it by",
  positive_class: "Class of interest",
  weight_column: "Weight of each row",
  group_column: "Keep rows together by",
  time_column: "Order rows in time by",
  validation: "Time and groups",
  column_kinds: "Use as",
  header_row: "Line with the names",
  delimiter: "Between cells",
  decimal: "Decimal mark",
  thousands: "Between thousands",
  date_order: "Order of dates",
  encoding: "Text encoding",
  sheet: "Sheet",
  missing_values: "Count as empty",
  keep: "Columns to keep",
  id_column: "Column with the IDs",
  label_column: "Column with the outcomes",
  at: "Scored on",
  at_column: "Column with the time of scoring",
  coverage: "Interval",
  reasons: "Reasons for each row",
  by: "Break down by",
  refit: "Learn everything again",
  decision: "Decision",
};
export const PRESETS = { auto: "Most accurate", fast: "Quick", nair2022: "As in Nair 2022", chen2017: "As in Chen 2017" };
export const VALIDATIONS = { auto: "Find them", random: "Do not look for them" };
const OTHER_WORDS = { ...PRESETS, ignore: "Use as: Leave out", regression: "An amount", random: VALIDATIONS.random, ids: "IDs", realised: "Real", estimated: "Expected" };

export const KINDS = {
  number: "Number",
  category: "Category",
  text: "Text",
  datetime: "Date",
  time_of_day: "Time of day",
  duration: "Duration",
  list: "List",
  vector: "List of numbers",
  ignored: "Leave out",
};

// The service lists its tasks, each with its metrics and their headings.
export const tasks = () => resource("tasks").data?.items ?? [];
const SHARES = ["accuracy", "balanced_accuracy", "mape", "coverage", "recall", "precision"];

export const plain = (name) => name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());
export const metricName = (metric) => tasks().find((task) => task.metrics[metric])?.metrics[metric] ?? plain(metric);
export const objectives = () => [...new Set(tasks().flatMap((task) => task.objectives))];
export const mainMetrics = (...scores) => [...objectives(), "recall", "precision", "coverage"].filter((metric) => scores.some((each) => each?.[metric]));
export const breakable = (name) => name.split(/(?<=_)/).map((part) => [part, html`<wbr />`]);
export const percent = (share) => share.toLocaleString([], { style: "percent", minimumFractionDigits: 1 });
export const whole = (value) => value.toLocaleString([], { maximumFractionDigits: 0 });
export const amount = (value) => (Math.abs(value) >= 1e4 ? whole(value) : value.toLocaleString([], { maximumSignificantDigits: 4 }));
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const score = (metric, value) => (value == null ? "–" : SHARES.includes(metric) ? percent(value) : amount(value));

const EXPECTED_ROWS = { later: "later rows", new_groups: "new groups", known_groups: "known groups", similar: "rows like those of training" };

// What to expect of the model's own metric, on each kind of rows.
export function outlookOf({ expected, metric }) {
  const range = ({ low, high }) => (low == null ? "" : ` (${score(metric, low)} to ${score(metric, high)})`);
  const known = expected.filter(({ metrics }) => metrics[metric]);
  return known.map(({ rows, metrics }) => `${score(metric, metrics[metric].value)}${range(metrics[metric])} on ${EXPECTED_ROWS[rows]}`).join(", and ");
}

// The model's own metric, and one that is easier to grasp.
export function scoreOf(model) {
  const { metrics } = model.leaderboard.find((entry) => entry.kind === "stack");
  const shown = new Set([model.metric, tasks().find((task) => task.name === model.task)?.headlines[1] ?? model.metric]);
  return [...shown].map((metric) => `${metricName(metric)} ${score(metric, metrics[metric])}`).join(", ");
}

// The nearest name that a model or an alias may have. It is empty if nothing of the text can be used.
export function asName(text) {
  const letters = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return letters.replace(/[^a-z0-9_-]+/g, "-").replace(/^[-_]+|-+$/g, "").slice(0, LONGEST_NAME);
}

const WORDS = new Map(Object.entries({ ...LABELS, ...OTHER_WORDS }));

// What the page calls one of the API's names, if it has a word of its own.
export const wordFor = (name) => WORDS.has(name) && `“${WORDS.get(name)}”`;

// The service's messages set the names of fields in backticks.
export const prose = (message) => message.split(/`([\w .]+)`/).map((part, at) => (at % 2 ? wordFor(part) || html`<code>${part}</code>` : part));

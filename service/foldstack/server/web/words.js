// The API's names, as the page says them.
import { html } from "./html.js";
import { amount, percent } from "./numbers.js";
import { resource } from "./store.js";

const LONGEST_NAME = 64;

// The label of the control that sets each of the API's fields.
export const LABELS = {
  target: "Column to predict",
  more_targets: "Other columns to predict",
  related: "Related tables",
  on: "Its key",
  task: "What it holds",
  name: "Model name",
  description: "Description",
  time_limit: "Time limit, seconds",
  metric: "Judge it by",
  positive_class: "Class of interest",
  weight_column: "Weight of each row",
  group_column: "Group column",
  time_column: "Time column",
  validation: "Time and groups",
  monotone: "As it rises",
  protected: "Protected columns",
  horizon: "Steps to forecast",
  series_columns: "Columns that tell the series apart",
  known_ahead: "Columns that are known ahead",
  frequency: "One step is",
  gaps: "A time with no row is",
  history: "Newer rows",
  future: "Plans",
  total_by: "Totals by",
  column_kinds: "Use as",
  seed: "Random seed",
  preset: "Method",
  recipe: "Method",
  members: "Base models",
  combiner: "Combiner",
  folds: "Folds",
  repeats: "Repeats",
  candidates: "Recipes to compare",
  baselines: "Baselines",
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
  at: "Date of the rows",
  at_column: "Column with each row's date",
  coverage: "Coverage",
  reasons: "Reasons for each row",
  by: "Break down by",
  refit: "Learn everything again",
  decision: "Decision",
  threshold: "Threshold, %",
  min_recall: "Least recall, %",
  min_precision: "Least precision, %",
  top_share: "Share to flag, %",
  false_positive_cost: "Cost of a false positive",
  false_negative_cost: "Cost of a false negative",
  share: "Percent of the rows that it answers",
  include_training_rows: "Include training rows",
};
export const PRESETS = { auto: "Most accurate", fast: "Quick", nair2022: "As in Nair 2022", chen2017: "As in Chen 2017" };
export const VALIDATIONS = { auto: "Find them", random: "Split at random" };
export const TASKS = { classification: "Classes", regression: "Numbers (regression)", multilabel: "Tags, any number in a row", forecasting: "Series to forecast" };
export const DIRECTIONS = { increasing: "Never falls", decreasing: "Never rises" };
export const GAPS = { missing: "Unknown", zero: "Zero" };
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
export const taskOf = (name) => tasks().find((task) => task.name === name);
const SHARES = ["accuracy", "balanced_accuracy", "mape", "coverage", "recall", "precision"];

export const capitalised = (text) => text.replace(/^./, (first) => first.toUpperCase());
export const plain = (name) => capitalised(name.replaceAll("_", " "));
export const headingOf = (metric) => tasks().find((task) => Object.hasOwn(task.metrics, metric))?.metrics[metric];
export const metricName = (metric) => headingOf(metric) ?? plain(metric);
export const isLoss = (model, metric) => (model.custom_metric?.name === metric ? model.custom_metric.lower_is_better : taskOf(model.task)?.lower_is_better.includes(metric));
export const objectives = (task) => taskOf(task)?.objectives ?? [...new Set(tasks().flatMap((each) => each.objectives))];
const MAIN = ["loss", "log_loss", "brier", "roc_auc", "accuracy", "balanced_accuracy", "f1", "f1_micro", "f1_macro", "hamming_loss", "mcc", "mase", "wql", "rmse", "mae", "r2", "mape", "rmsle", "recall", "precision", "coverage"];
export const mainMetrics = (model, ...scores) => [...new Set([...MAIN, model?.metric])].filter((metric) => scores.some((each) => each?.[metric]));
export const breakable = (name) => name.split(/(?<=_)/).map((part) => [part, html`<wbr />`]);
export const score = (metric, value, among) => (value == null ? "–" : (SHARES.includes(metric) ? percent : amount)(value, among));

export function inQuotes(names, most = Infinity) {
  const rest = names.length > most ? [`${names.length - most} more`] : [];
  return new Intl.ListFormat("en-GB").format([...names.slice(0, most).map((name) => `“${name}”`), ...rest]);
}

// A score with its 95% range, if that is known.
export function scoreAndRange(metric, { value, low, high } = {}, among = []) {
  const text = (each) => score(metric, each, [value, low, high, ...among]);
  return [text(value), low != null && html` <small>${text(low)} to ${text(high)}</small>`];
}

// A model's own metric, and one that is easier to grasp.
export const headlinesOf = (model) => [...new Set([model.metric, taskOf(model.task)?.headlines.slice(1).find((each) => each in model.leaderboard[0].metrics) ?? model.metric])];
export const stackOf = (entries) => entries.find((entry) => entry.kind === "stack");
export const scoreOf = (model) => headlinesOf(model).map((metric) => `${metricName(metric)} ${score(metric, stackOf(model.leaderboard).metrics[metric])}`).join(", ");

// The nearest name that a model or an alias may have. It is empty if nothing of the text can be used.
export function asName(text) {
  const letters = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return letters.replace(/[^a-z0-9_-]+/g, "-").replace(/^[-_]+|-+$/g, "").slice(0, LONGEST_NAME);
}

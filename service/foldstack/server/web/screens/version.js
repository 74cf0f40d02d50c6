// One version, with a tab for each thing that can be done with it.
import { html } from "../html.js";
import { count, when } from "../numbers.js";
import { Card, Chips, Loaded, Note, Tabs } from "../parts/layout.js";
import { byTarget } from "../parts/targets.js";
import { challengedBy } from "../parts/versions.js";
import { regularly, resource } from "../store.js";
import { Fetched, ReportFrame } from "./reports.js";
import { Decision } from "./version/decision.js";
import { Forecast } from "./version/forecast.js";
import { Manage } from "./version/manage.js";
import { Monitoring } from "./version/monitoring.js";
import { Overview } from "./version/overview.js";
import { Retrain } from "./version/retrain.js";
import { ScoreFile } from "./version/score.js";
import { TryRow } from "./version/try.js";

const [OverviewByTarget, MonitoringByTarget] = [Overview, Monitoring].map(byTarget);

const TrainingReport = ({ model }) => html`<${ReportFrame} id=${model.report_id} />`;

const ModelCard = ({ model }) => html`<${Fetched} title="Model card" path="models/${model.id}/card" fileName="${model.name}-${model.version}-card.html" />`;

const WithoutItsTable = () => html`<${Card} title="This version was imported">
  <${Note}>It came without its table, which a new threshold or new rows would need. <a href="#/train">Train on the table</a> to get a version that allows them.<//>
<//>`;

const tabsOf = (model) => ({
  "": ["Overview", OverviewByTarget],
  ...(model.forecasting ? { forecast: ["Forecast", Forecast] } : { try: ["Try a row", TryRow], score: ["Score a file", ScoreFile] }),
  monitoring: ["Monitoring", MonitoringByTarget],
  report: ["Report", TrainingReport],
  card: ["Card", ModelCard],
  ...(model.positive_class !== null && { decision: ["Decision", model.dataset_ids.length ? Decision : WithoutItsTable] }),
  retrain: ["Retrain", model.dataset_ids.length ? Retrain : WithoutItsTable],
  manage: ["Manage", Manage],
});

export function Version({ item, tab }) {
  const from = resource(`models/${item}`, { every: regularly });
  const [name] = item.split(/[:@]/);
  const view = (model) => html`<${Note}>${model.forecasting ? "Forecasts" : "Predicts"} <b>${model.target}</b>. Trained on ${count(model.row_count, "row")}, ${when(model.created_at)}.
      ${challengedBy(model) && html` It is <a href="#/models/${name}/challenger">the challenger of ${challengedBy(model).alias}</a>.`}<//>
    <${Tabs} base="#/models/${item}" tabs=${tabsOf(model)} tab=${tab} model=${model} />`;
  return html`<div class="heading">
      <div class="titled"><h1>${from.data?.id ?? item}</h1><${Chips} texts=${from.data?.aliases ?? []} /></div>
      <a href="#/models/${name}/versions">All versions</a>
    </div>
    <${Loaded} from=${from}>${view}<//>`;
}

// One version, with a tab for each thing that can be done with it.
import { html } from "../html.js";
import { Card, Chips, Loaded, Note, Tabs, Warnings } from "../parts/layout.js";
import { resource } from "../store.js";
import { count, metricName, outlookOf, prose, scoreOf, when } from "../words.js";
import { ReportFrame } from "./reports.js";
import { Decision } from "./version/decision.js";
import { Manage } from "./version/manage.js";
import { Monitoring } from "./version/monitoring.js";
import { Retrain } from "./version/retrain.js";
import { ScoreFile } from "./version/score.js";
import { TryRow } from "./version/try.js";

const TrainingReport = ({ model }) => html`<${ReportFrame} id=${model.report_id} />`;

const WithoutItsTable = () => html`<${Card} title="This version was imported">
  <${Note}>It came without its table, which a new threshold or new rows would need. <a href="#/train">Train on the table</a> to get a version that allows them.<//>
<//>`;

const tabsOf = (model) => ({
  "": ["Try a row", TryRow],
  score: ["Score a file", ScoreFile],
  report: ["Report", TrainingReport],
  ...(model.positive_class !== null && { decision: ["Decision", model.dataset_ids.length ? Decision : WithoutItsTable] }),
  monitoring: ["Monitoring", Monitoring],
  retrain: ["Retrain", model.dataset_ids.length ? Retrain : WithoutItsTable],
  manage: ["Manage", Manage],
});

export function Version({ item, tab }) {
  const from = resource(`models/${item}`);
  const [name] = item.split(/[:@]/);
  const view = (model) => html`<${Note}>
      Predicts <b>${model.target}</b>. Trained on ${count(model.row_count, "row")}${model.weight_column && ` weighted by ${model.weight_column}`}, ${when(model.created_at)}.
      ${` On held-out rows: ${scoreOf(model)}.`}
    <//>
    ${(model.validation.time_column || model.validation.group_column) && html`<${Note}>
      ${prose(model.validation.reason)}${` Expect its ${metricName(model.metric)} to be ${outlookOf(model)}.`}
    <//>`}
    ${model.description && html`<${Note}>${model.description}<//>`}
    ${model.warnings.length > 0 && html`<details><summary>${count(model.warnings.length, "note")} from training</summary><${Warnings} list=${model.warnings} /></details>`}
    <${Tabs} base="#/models/${item}" tabs=${tabsOf(model)} tab=${tab} model=${model} />`;
  return html`<div class="heading">
      <div class="titled"><h1>${from.data?.id ?? item}</h1><${Chips} texts=${from.data?.aliases ?? []} /></div>
      <a href="#/models/${name}">All versions and history</a>
    </div>
    <${Loaded} from=${from}>${view}<//>`;
}

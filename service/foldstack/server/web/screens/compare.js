// Scoring versions on labelled rows, against each other and by segment.
import { call } from "../api.js";
import { html } from "../html.js";
import { asOptions, Checklist, Select } from "../parts/controls.js";
import { columnsOf, fileOf, TableChooser } from "../parts/files.js";
import { Form } from "../parts/form.js";
import { Card, Done, Loaded, Note } from "../parts/layout.js";
import { neededBy } from "../parts/related.js";
import { targetsOf } from "../parts/targets.js";
import { aliasesFirst, newestOf, versionsOf } from "../parts/versions.js";
import { LABELS, metricName, objectives } from "../words.js";

const toReport = (report) => `#/reports/${report.id}`;

// With the name of a model, its live and its newest version are ticked, and only their like are offered.
export function Compare({ item: name }) {
  const form = ({ items }) => items.length
    ? html`<${Comparison} name=${name} all=${aliasesFirst(items)} />`
    : html`<${Note}>There is nothing to compare yet. <a href="#/train">Train a model</a> first.<//>`;
  return html`<h1>Is one really better?</h1>
    <${Note}>Score one version or more on rows that they have not seen. The report says whether a difference could be chance.<//>
    <${Card}><${Loaded} from=${versionsOf("")}>${form}<//><//>`;
}

function Comparison({ name, all }) {
  const source = fileOf(`compare ${name}`, { name });
  const { bind, get } = source.choices;
  const { names, isWaiting } = columnsOf(source);
  const own = all.filter((model) => model.name === name);
  const offered = own.length ? [...own, ...all.filter((model) => model.name !== name && model.target === own[0].target)] : all;
  const likely = own.length ? [newestOf(own).id, own.find((model) => model !== newestOf(own))?.id] : [];
  // In the order of the list, so that the order of ticking makes no difference.
  const ticked = offered.filter((model) => get("models", likely).includes(model.id));
  const segments = names.filter((column) => !(ticked[0] && targetsOf(ticked[0]).includes(column)));
  const by = segments.filter((column) => get("by", []).includes(column));
  const guarded = !ticked[0]?.forecasting && segments.includes(get("protected")) ? get("protected") : "";
  const metrics = objectives(ticked[0]?.task);
  const metric = metrics.includes(get("metric")) ? get("metric") : "";
  const models = ticked.map((model) => model.id);
  const related = neededBy(source.file ? ticked : offered, source);

  function compare() {
    const request = source.request({ models, by, protected: guarded, metric }, related.uploads);
    if (!models.length) throw new Error("Tick at least one version.");
    return call("POST", "evaluate", request);
  }

  const versions = offered.map((model) => [model.id, [model.id, ...model.aliases].join(" · ")]);
  return html`<${Form} task=${source.sending} action=${source.finishing(compare)} next=${toReport} isWaiting=${isWaiting} button="Compare" doing="Scoring…">
      <${TableChooser} label="Rows with known outcomes that the models have not seen" source=${source} rank=${related.rank} />
      ${related.controls}
      ${names.length > 0 && html`<${Checklist} label="Versions" options=${versions} ...${bind("models")} value=${models} />
        <${Checklist} label=${LABELS.by} options=${asOptions(segments)} hint="The report then names the best version for each value." ...${bind("by")} value=${by} />
        <div class="fields roomy">
          <${Select} label=${LABELS.metric} options=${[["", "Their own, if they share one"], ...metrics.map((each) => [each, metricName(each)])]} ...${bind("metric")} value=${metric} />
          ${!ticked[0]?.forecasting && html`<${Select} label="Compare groups by" options=${asOptions(segments, "Only their own protected columns")} ...${bind("protected")} value=${guarded} />`}
        </div>`}
    <//>
    ${source.sending.result && html`<${Done}>The last comparison is <a href=${toReport(source.sending.result)}>in this report</a>.<//>`}`;
}

// Scoring versions on labelled rows, against each other and by segment.
import { call } from "../api.js";
import { html } from "../html.js";
import { asOptions, Checklist, Form } from "../parts/controls.js";
import { chosenFile, FileChooser, ReadingOptions } from "../parts/files.js";
import { Card, Done, Loaded, Note } from "../parts/layout.js";
import { aliasesFirst, newestOf, versionsOf } from "../parts/versions.js";
import { task } from "../store.js";
import { LABELS } from "../words.js";

const toReport = (report) => `#/reports/${report.id}`;

// With the name of a model, its live and its newest version are ticked, and only their like are offered.
export function Compare({ item: name }) {
  const form = ({ items }) => items.length
    ? html`<${Comparison} name=${name} all=${aliasesFirst(items)} />`
    : html`<${Note}>There is nothing to compare yet. <a href="#/train">Train a model</a> first.<//>`;
  return html`<h1>Is one really better?</h1>
    <${Note}>Tick two versions or more, or one to score it alone. The report says whether a difference could be chance.<//>
    <${Card}><${Loaded} from=${versionsOf("")}>${form}<//><//>`;
}

function Comparison({ name, all }) {
  const source = chosenFile(`compare ${name}`);
  const { bind, get } = source.choices;
  const comparing = task(`compare ${name}`);
  const own = all.filter((model) => model.name === name);
  const offered = own.length ? [...own, ...all.filter((model) => model.name !== name && model.target === own[0].target)] : all;
  const likely = own.length ? [newestOf(own).id, own.find((model) => model !== newestOf(own))?.id] : [];
  const ticked = get("models", likely).filter((id) => offered.some((model) => model.id === id));
  const columns = offered.find((model) => model.id === ticked[0])?.columns.map((column) => column.name) ?? [];
  const by = get("by", []).filter((column) => columns.includes(column));

  function compare() {
    if (!ticked.length) throw new Error("Tick at least one version.");
    return call("POST", "evaluate", source.request({ models: ticked, by }));
  }

  const versions = offered.map((model) => [model.id, [model.id, ...model.aliases].join(" · ")]);
  return html`<${Form} task=${comparing} action=${compare} next=${toReport} button="Compare" doing="Scoring…">
      <${Checklist} label="Versions" options=${versions} ...${bind("models")} value=${ticked} />
      <${FileChooser} label="Rows with known outcomes that the models have not seen" source=${source} />
      <${ReadingOptions} source=${source} />
      ${columns.length > 0 && html`<${Checklist} label=${LABELS.by} options=${asOptions(columns)} ...${bind("by")} value=${by} />`}
    <//>
    ${comparing.result && html`<${Done}>The last comparison is <a href=${toReport(comparing.result)}>in this report</a>.<//>`}`;
}

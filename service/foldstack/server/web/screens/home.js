// What is live, and whether it is well.
import { html } from "../html.js";
import { count, when } from "../numbers.js";
import { Search } from "../parts/controls.js";
import { Card, Chips, Loaded, ModelLink, More, Note } from "../parts/layout.js";
import { StatusLink } from "../parts/status.js";
import { aliasesFirst, matches, newestOf, versionsOf } from "../parts/versions.js";
import { draft } from "../store.js";
import { scoreOf } from "../words.js";
import { jobList, JobTable } from "./jobs.js";

// Each model that is shown asks the service for its status.
const MODELS_AT_ONCE = 20;
const MOST_JOBS = 3;

export function Home() {
  const jobs = jobList().data?.items ?? [];
  const unsettled = jobs.filter((job) => !job.finished_at || job.status === "failed");
  const published = jobs.filter((job) => job.model_id).map((job) => job.id);
  return html`<div class="heading">
      <h1>Models</h1>
      <div class="actions"><a class="button" href="#/train">Train a model</a><a class="button quiet" href="#/import">Import</a></div>
    </div>
    ${unsettled.length > 0 && html`<${Card} title="Running or failed">
      <${JobTable} jobs=${unsettled.slice(0, MOST_JOBS)} />
      ${unsettled.length > MOST_JOBS && html`<div class="actions"><a href="#/jobs">${unsettled.length - MOST_JOBS} more</a></div>`}
    <//>`}
    <${Loaded} from=${versionsOf("", published.join())}>${({ items }) => html`<${Models} models=${items} />`}<//>`;
}

function Models({ models }) {
  if (!models.length) {
    return html`<${Card} title="No models yet"><${Note}>Begin with a spreadsheet that has one row for each case: <a href="#/train">train on it</a>.<//><//>`;
  }
  const choices = draft("home");
  const [search, reach] = [choices.get("search"), choices.get("reach", MODELS_AT_ONCE)];
  const found = [...Map.groupBy(aliasesFirst(models), (model) => model.name)].filter(([, own]) => own.some((model) => matches(model, search)));
  return html`<${Search} placeholder="A name, an alias or a column to predict" ...${choices.bind("search")} />
    ${found.slice(0, reach).map(([name, versions]) => html`<${Summary} key=${name} name=${name} versions=${versions} />`)}
    ${!found.length && html`<p class="note" role="status">No model matches “${search}”. Try fewer words.</p>`}
    <${More} more=${found.length > reach && (() => choices.set("reach", reach + MODELS_AT_ONCE))} />`;
}

function Summary({ name, versions }) {
  const newest = newestOf(versions);
  const line = (model) => html`<li key=${model.id}>
    <span><${Chips} texts=${model.aliases} />${model === newest && html`<span class="chip plain">newest</span>`}</span>
    <${ModelLink} id=${model.id} />
    <span class="note">${scoreOf(model)} · ${when(model.created_at)}</span>
    <${StatusLink} model=${model} />
  </li>`;
  return html`<section class="card">
    <div class="heading">
      <h2><a href="#/models/${name}">${name}</a></h2>
      <span class="note">Predicts ${versions[0].target} · ${count(versions.length, "version")}</span>
    </div>
    <ul class="live">${versions.filter((model) => model.aliases.length || model === newest).map(line)}</ul>
  </section>`;
}

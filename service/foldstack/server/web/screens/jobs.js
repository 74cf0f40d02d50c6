// Jobs: the list of them, and one with its table and its settings.
import { send, startJob } from "../api.js";
import { html } from "../html.js";
import { prose } from "../messages.js";
import { count, when, whole } from "../numbers.js";
import { Form } from "../parts/form.js";
import { Badge, Card, Facts, Failure, Loaded, ModelLink, More, Note, Table, Warnings } from "../parts/layout.js";
import { fillForm, settingsOf } from "../parts/learning.js";
import * as recipes from "../parts/recipes.js";
import { newestOf, succession, versionsNow } from "../parts/versions.js";
import { draft, list, resource, screen, task } from "../store.js";
import { inQuotes, KINDS, LABELS, PRESETS, VALIDATIONS } from "../words.js";
import { titleOfDataset } from "./datasets.js";

const WATCHING_MS = 400;
const LISTING_MS = 3_000;
const PATIENCE_MS = 8_000;
const OUTCOMES = {
  queued: ["", "Waiting"],
  running: ["", "Running"],
  succeeded: ["good", "Done"],
  failed: ["bad", "Failed"],
  cancelled: ["", "Cancelled"],
};

export const jobList = () => list("jobs", { every: () => LISTING_MS });

const toJob = (job) => `#/jobs/${job.id}`;
const toResult = (job) => (job.model_id ? `#/models/${job.model_id}` : `#/reports/${job.report_id}`);
const titleOf = (job) => (job.kind === "train" ? `Training ${job.model_id ?? job.name ?? "a model"}` : `Comparing recipes for ${job.target ?? "a table"}`);
const progressOf = (job) => `${Math.round(100 * job.progress)}%: ${job.stage}`;

// The address of a job that has just been started. Its screen leads on to the result.
export function following(job) {
  screen(toJob(job)).draft("job").set("isFollowed", true);
  return toJob(job);
}

function durationOf(job) {
  const seconds = (new Date(job.finished_at) - new Date(job.started_at)) / 1000;
  return !job.finished_at || !job.started_at ? "" : seconds < 120 ? `${whole(Math.max(seconds, 1))} s` : `${whole(seconds / 60)} min`;
}

function Actions({ job }) {
  const own = (verb) => task(`${verb} ${job.id}`);
  if (!job.finished_at) {
    return html`<${Form} key="cancel" quiet changes task=${own("cancel")} button="Cancel" action=${() => send("POST", `jobs/${job.id}/cancel`)} />`;
  }
  const leave = location.hash === toJob(job) && (() => "#/jobs");
  const question = () => ({ title: "Delete this job?", lines: [`This deletes the record of “${titleOf(job)}” and its settings. Its table, and any model and report that it made, stay.`] });
  async function toRetry() {
    const versions = job.name ? await versionsNow(job.name) : [];
    return versions.length > 0 && { title: `Train ${job.name} again?`, lines: [succession(newestOf(versions))] };
  }
  return html`<div class="side-by-side">
    ${job.status !== "succeeded" && html`<${Form} quiet task=${own("retry")} button="Try again" question=${toRetry} action=${() => startJob(`jobs/${job.id}/retry`)} next=${following} />`}
    <${Form} quiet changes=${!leave} task=${own("delete")} button="Delete" question=${question} action=${() => send("DELETE", `jobs/${job.id}`)} next=${leave} />
  </div>`;
}

export function JobTable({ jobs }) {
  function row(job) {
    const [tone, outcome] = OUTCOMES[job.status];
    const detail = job.status === "running" ? progressOf(job) : job.error && prose(job.error.detail);
    return [
      html`<a href=${toJob(job)}>${titleOf(job)}</a>`,
      when(job.created_at),
      durationOf(job),
      html`<${Badge} tone=${tone}>${outcome}<//>${detail && html`<${Note}>${detail}<//>`}`,
      html`<${Actions} job=${job} />`,
    ];
  }
  const headings = ["Job", "Sent", "Took", "Outcome", ""];
  return html`<${Table} stacked label="Jobs" headings=${headings} rows=${jobs.map(row)} keys=${jobs.map((job) => job.id)} />`;
}

export function Jobs() {
  const listed = ({ items, more }) => html`<${Card}>
    ${items.length ? html`<${JobTable} jobs=${items} />` : html`<${Note}>There are none yet. <a href="#/train">Train a model</a> to start one.<//>`}
    <${More} more=${more} />
  <//>`;
  return html`<h1>Jobs</h1><${Loaded} from=${jobList()}>${listed}<//>`;
}

export function Job({ item }) {
  const from = resource(`jobs/${item}`, { every: (job) => !job.finished_at && WATCHING_MS, patience: PATIENCE_MS });
  const { get, set } = draft("job");
  if (from.data && !from.data.finished_at && !get("isFollowed")) set("isFollowed", true);
  // Replaced, so that going back does not lead here and forward again. A challenger's job says here whether it was entered.
  if (from.data?.status === "succeeded" && get("isFollowed") && !from.data.request.alias) location.replace(toResult(from.data));
  const running = (job) => html`<${Card} title="Progress">
    <progress max="1" value=${job.progress} aria-label="Progress" />
    <p class="note" role="status">${job.status === "queued" ? "Waiting for its turn." : progressOf(job)}</p>
    <${Note}>You can leave this page. The job goes on without it.<//>
    <${Actions} job=${job} />
  <//>`;
  const ended = (job) => html`<${Card} title=${OUTCOMES[job.status][1]}>
    ${job.status === "succeeded" && html`<p>It made <a href=${toResult(job)}>${job.model_id ?? "this report"}</a>.
      ${job.request.alias && html` <a href="#/models/${job.name}/challenger">Go to the challenger</a>.`}</p>`}
    <${Failure} error=${job.error && { message: job.error.detail }} />
    <${Warnings} list=${job.warnings} />
    <${Actions} job=${job} />
  <//>`;
  const view = (job) => html`${job.finished_at ? ended(job) : running(job)}<${Settings} job=${job} />`;
  return html`<h1>${from.data ? titleOf(from.data) : "Job"}</h1><${Loaded} from=${from}>${view}<//>`;
}

// Opens the form that would have made the job, with its table and its choices.
function ChangeLink({ job: { kind, request }, file }) {
  const own = (request.candidates ?? []).filter(({ name, recipe }) => !(name in PRESETS && JSON.stringify(recipe) === JSON.stringify({ preset: name })));
  const methods = request.candidates?.map((each) => (own.includes(each) ? `earlier ${each.name}` : each.name));
  const [form, more] = kind === "train" ? ["train", recipes.choicesFor(request.recipe ?? {})] : ["recipes", { methods, candidates: own, baselines: request.baselines }];
  return html`<a class="button quiet" href="#/${form}" onClick=${() => fillForm(form, file, request, more)}>Change your choices</a>`;
}

function Settings({ job }) {
  const { request } = job;
  const datasetIds = [...(request.dataset_ids ?? []), request.dataset_id].filter(Boolean);
  const tables = datasetIds.map((id) => resource(`datasets/${id}`));
  const titles = tables.map(({ data, error }) => (data ? `${titleOfDataset(data)}, ${count(data.row_count, "row")}` : error ? "A data set that has been deleted" : "…"));
  const kinds = Object.entries(request.column_kinds ?? {});
  const leftOut = [...(request.ignore ?? []), ...kinds.filter(([, kind]) => kind === "ignored").map(([name]) => name)];
  const facts = {
    Sent: when(job.created_at),
    Took: durationOf(job),
    "Starts from": request.from_model && html`<${ModelLink} id=${request.from_model} />`,
    Table: titles.join("; "),
    [LABELS.target]: [request.target ?? []].flat().join(", "),
    [LABELS.name]: job.name,
    [LABELS.recipe]: request.recipe && recipes.describe(request.recipe),
    [LABELS.candidates]: request.candidates?.map(({ recipe }) => recipes.describe(recipe ?? {})).join("; "),
    [LABELS.folds]: request.folds,
    [LABELS.repeats]: request.repeats,
    [LABELS.time_column]: request.time_column,
    [LABELS.group_column]: request.group_column,
    [LABELS.validation]: VALIDATIONS[request.validation ?? "auto"],
    "Left out": inQuotes(leftOut),
    [LABELS.column_kinds]: kinds.filter(([, kind]) => kind !== "ignored").map(([name, kind]) => `${name}: ${KINDS[kind] ?? kind}`).join("; "),
    ...settingsOf(request),
    [LABELS.description]: request.description,
  };
  const isThere = tables.every(({ data }) => data);
  const change = request.from_model
    ? html`<a class="button quiet" href="#/models/${request.from_model}/retrain">Retrain ${request.from_model} another way</a>`
    : isThere && html`<${ChangeLink} job=${job} file=${{ datasetIds, name: tables.map(({ data }) => titleOfDataset(data)).join(", ") }} />`;
  return html`<${Card} title="Its table and settings"><${Facts} facts=${facts} />${change && html`<div class="actions">${change}</div>`}<//>`;
}

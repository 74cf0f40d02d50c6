// Jobs: the list of them, and one as it runs.
import { send, startJob } from "../api.js";
import { html } from "../html.js";
import { Form } from "../parts/controls.js";
import { Card, Failure, Loaded, More, Note, Table, Warnings } from "../parts/layout.js";
import { list, resource, task } from "../store.js";
import { prose, when, whole } from "../words.js";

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
export const toJob = (job) => `#/jobs/${job.id}`;

const toResult = (job) => (job.model_id ? `#/models/${job.model_id}` : `#/reports/${job.report_id}`);
const titleOf = (job) => (job.kind === "train" ? `Training ${job.model_id ?? job.name ?? "a model"}` : `Comparing recipes for ${job.target ?? "a table"}`);
const progressOf = (job) => `${Math.round(100 * job.progress)}%: ${job.stage}`;

function durationOf(job) {
  const seconds = (new Date(job.finished_at) - new Date(job.started_at)) / 1000;
  return !job.finished_at || !job.started_at ? "" : seconds < 120 ? `${whole(Math.max(seconds, 1))} s` : `${whole(seconds / 60)} min`;
}

function Actions({ job }) {
  const own = (verb) => task(`${verb} ${job.id}`);
  if (!job.finished_at) {
    return html`<${Form} quiet changes task=${own("cancel")} button="Cancel" action=${() => send("POST", `jobs/${job.id}/cancel`)} />`;
  }
  const leave = location.hash === toJob(job) && (() => "#/jobs");
  return job.status !== "succeeded" && html`<div class="side-by-side">
    <${Form} quiet task=${own("retry")} button="Try again" action=${() => startJob(`jobs/${job.id}/retry`)} next=${toJob} />
    <${Form} quiet changes task=${own("dismiss")} button="Dismiss" action=${() => send("DELETE", `jobs/${job.id}`)} next=${leave} />
  </div>`;
}

export function JobTable({ jobs }) {
  function row(job) {
    const [tone, outcome] = OUTCOMES[job.status];
    const detail = job.status === "running" ? progressOf(job) : job.error && prose(job.error.detail);
    return [
      html`<a href=${job.status === "succeeded" ? toResult(job) : toJob(job)}>${titleOf(job)}</a>`,
      when(job.created_at),
      durationOf(job),
      html`<span class="status ${tone}">${outcome}</span>${detail && html`<${Note}>${detail}<//>`}`,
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
  // Replaced, so that going back does not lead here and forward again.
  if (from.data?.status === "succeeded") location.replace(toResult(from.data));
  const running = (job) => html`<${Card} title="Progress">
    <progress max="1" value=${job.progress} aria-label="Progress" />
    <p class="note" role="status">${job.status === "queued" ? "Waiting for its turn." : progressOf(job)}</p>
    <${Note}>You can leave this page. The job goes on without it.<//>
    <${Actions} job=${job} />
  <//>`;
  const ended = (job) => html`<${Card} title=${OUTCOMES[job.status][1]}>
    <${Failure} error=${job.error && { message: job.error.detail }} />
    <${Warnings} list=${job.warnings} />
    <${Note}>It was sent ${when(job.created_at)}. Try it again as it was, or <a href="#/train">change your choices</a>.<//>
    <${Actions} job=${job} />
  <//>`;
  const view = (job) => (["failed", "cancelled"].includes(job.status) ? ended(job) : running(job));
  return html`<h1>${from.data ? titleOf(from.data) : "Job"}</h1><${Loaded} from=${from}>${view}<//>`;
}

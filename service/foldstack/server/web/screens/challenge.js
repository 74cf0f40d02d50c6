// An alias's challenger: how it compares, promoting it, and retraining to get one.
import { address, call } from "../api.js";
import { html } from "../html.js";
import { Form } from "../parts/controls.js";
import { Loaded, ModelLink, Note, Table } from "../parts/layout.js";
import { resource, task } from "../store.js";
import { count, mainMetrics, metricName, percent, prose, score } from "../words.js";
import { toJob } from "./jobs.js";

const EVERY_MS = 15_000;

export function Challenge({ path, model, reason }) {
  const challenger = resource(path, { edition: model.id }).data?.challenger;
  const retraining = task(`retrain ${path} ${model.id}`);
  const next = ({ job }) => (job ? toJob(job) : location.hash);
  return html`${challenger && html`<${Contest} path=${path} model=${model} reason=${reason} ...${challenger} />`}
    <${Form} quiet task=${retraining} action=${() => call("POST", `${path}/retrain`)} next=${next} button="Retrain a challenger" doing="Starting…" />
    ${retraining.result && !retraining.result.job && html`<p class="note" role="status">${prose(retraining.result.summary)}</p>`}`;
}

function Contest({ path, model, reason, version, share }) {
  const id = `${model.name}:${version}`;
  const from = resource(`${path}/challenge`, { every: () => EVERY_MS, edition: `${model.id} ${id}` });
  const expected = { expected_version: model.version, reason: reason || null };
  const promote = () => call("POST", address(`${path}/promote`, { ...expected, expected_challenger: version }));
  const end = () => call("PUT", path, { fields: { ...expected, version: model.version } });

  function comparison({ summary, row_count, champion_scores, challenger_scores }) {
    const row = (metric) => [metricName(metric), score(metric, champion_scores[metric]?.value), score(metric, challenger_scores[metric]?.value)];
    const rows = mainMetrics(champion_scores, challenger_scores).map(row);
    return html`<p>${prose(summary)}</p>
      ${rows.length > 0 && html`<${Table} label="Champion and challenger" headings=${["Score", model.id, id]} rows=${rows} />`}
      <${Note}>Both have scored ${count(row_count, "logged row")}. The verdict holds however often you look.<//>`;
  }

  return html`<h3>Challenger</h3>
    <p><${ModelLink} id=${id} /> ${share ? `answers ${percent(share)} of the rows.` : "runs in the shadow, and answers no row."}</p>
    <${Loaded} from=${from}>${comparison}<//>
    <div class="side-by-side spaced">
      <${Form} changes task=${task(`promote ${path} ${id}`)} action=${promote} button="Promote" question="${id} will answer in place of ${model.id}. Promote it?" />
      <${Form} quiet changes task=${task(`end ${path} ${id}`)} action=${end} button="End the challenge" />
    </div>`;
}

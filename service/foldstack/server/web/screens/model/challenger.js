// Each alias's challenger: how it compares, promoting it, and retraining to get one.
import { call } from "../../api.js";
import { html } from "../../html.js";
import { prose } from "../../messages.js";
import { percent, whole } from "../../numbers.js";
import { Ranges } from "../../parts/charts.js";
import { Input } from "../../parts/controls.js";
import { Form } from "../../parts/form.js";
import { Card, Done, Facts, Failure, Loaded, ModelLink, Note, Table, Verdict } from "../../parts/layout.js";
import { aliasesOf, moveQuestion, successionOf } from "../../parts/versions.js";
import { draft, regularly, resource, task } from "../../store.js";
import { mainMetrics, metricName, scoreAndRange } from "../../words.js";
import { following } from "../jobs.js";
import { NothingLive } from "./versions.js";

export function Challengers({ name, versions }) {
  const view = ({ items }) => items.length
    ? items.toSorted((a, b) => !a.challenger - !b.challenger).map((found) => html`<${Challenge} key=${found.alias} found=${found} versions=${versions} />`)
    : html`<${NothingLive} name=${name} versions=${versions} />`;
  return html`<${Loaded} from=${aliasesOf(name)}>${view}<//>`;
}

function Challenge({ found, versions }) {
  const { name, alias, version, challenger } = found;
  const [path, id] = [`models/${name}/aliases/${alias}`, `${name}:${version}`];
  const [retraining, promoting, ending] = ["retrain", "promote", "end"].map((verb) => task(`${verb} ${path}`));
  const next = ({ job }) => (job ? following(job) : location.hash);
  return html`<${Card} title="${name}@${alias}">
    ${challenger
      ? html`<${Contest} found=${found} path=${path} versions=${versions} promoting=${promoting} ending=${ending} />`
      : html`<p><${ModelLink} id=${id} /> answers, and has no challenger.</p>
        <${Failure} error=${promoting.error ?? ending.error} />
        <${Note}>A challenger scores the same rows as the live version, and the two are compared as the real outcomes come in. To enter a version that exists, open it and choose Manage.<//>`}
    ${promoting.result?.id === id && html`<${Done}>${name}@${alias} now answers with ${id}. You can <a href="#/models/${name}/versions">roll it back</a>.<//>`}
    <h3>A new challenger</h3>
    <${Note}>This retrains ${id} with the logged rows that have outcomes, and enters the result in the shadow. ${successionOf(name)}<//>
    <${Form} quiet task=${retraining} action=${() => call("POST", `${path}/retrain`)} next=${next} button="Retrain a challenger" doing="Starting…" />
    ${retraining.result && !retraining.result.job && html`<p class="warnings" role="status">${prose(retraining.result.summary)}</p>`}
  <//>`;
}

function Contest({ found, path, versions, promoting, ending }) {
  const { name, alias, version, challenger, revision } = found;
  const [champion, rival] = [`${name}:${version}`, `${name}:${challenger.version}`];
  const from = resource(`${path}/challenge ${revision}`, { read: (signal) => call("GET", `${path}/challenge`, { signal }), every: regularly });
  const reason = draft(`${path} ${revision}`).bind("reason");
  const guard = { expected_revision: revision, reason: reason.value || null };

  function toPromote() {
    const question = moveQuestion({ title: `Promote ${rival}?`, name, alias, found, to: challenger.version, versions });
    return { ...question, lines: [...question.lines, from.data?.winner !== rival && `The outcomes so far have not shown that ${rival} is better.`] };
  }

  const toEnd = () => ({
    title: `End the challenge by ${rival}?`,
    lines: [challenger.share ? `${rival} now answers ${percent(challenger.share)} of the rows of ${name}@${alias}. ${champion} will answer all of them.` : `${champion} goes on answering for ${name}@${alias}.`],
  });
  return html`<${Loaded} from=${from}>${(contest) => html`<${Standing} model=${resource(`models/${contest.champion}`).data} ...${contest} />`}<//>
    <p class="spaced"><${ModelLink} id=${champion} /> is live. <${ModelLink} id=${rival} /> ${challenger.share ? `answers ${percent(challenger.share)} of the rows.` : "runs in the shadow, and answers no row."}</p>
    <div class="fields roomy"><${Input} label="Reason for a change" placeholder="For the history" ...${reason} /></div>
    <div class="side-by-side">
      <${Form} changes quiet=${from.data?.winner !== rival} task=${promoting} button="Promote" question=${toPromote} action=${() => call("POST", `${path}/promote`, { fields: guard })} />
      <${Form} quiet changes task=${ending} button="End the challenge" question=${toEnd} action=${() => call("PUT", path, { fields: { ...guard, version } })} />
    </div>`;
}

function Standing({ model, champion, challenger, winner, summary, loss, difference, champion_scores: old, challenger_scores: next, ...counts }) {
  const [tone, verdict] = !winner ? ["", "No winner yet"] : winner === challenger ? ["good", `The challenger ${challenger} is better`] : ["bad", `The live version ${champion} is better`];
  const row = (metric) => [metricName(metric), ...[old, next].map((own) => scoreAndRange(metric, own[metric], [old[metric]?.value, next[metric]?.value]))];
  const rows = mainMetrics(model, old, next).map(row);
  const text = difference && scoreAndRange("", difference);
  return html`<${Verdict} tone=${tone}>${verdict}<//>
    <p>${prose(summary)}</p>
    <div class="pair">
      <div>
        <${Facts} isLarge facts=${{ "Scored by both": whole(counts.row_count), "With an outcome": whole(counts.labelled_count), "Challenger failed": counts.failed_count > 0 && whole(counts.failed_count) }} />
        ${difference && html`<${Ranges} label="The challenger's lead" ranges=${[{ name: `The challenger's lead in ${loss}`, ...difference, text }]} mark=${{ name: "No difference", value: 0 }} />
          <${Note}>The challenger wins once the whole range lies to the right of the line. That holds however often you look.<//>`}
      </div>
      ${rows.length > 0 && html`<${Table} label="Champion and challenger" headings=${["Score", champion, challenger]} rows=${rows} wraps />`}
    </div>`;
}

// What a name's aliases point to, rolling them back, and all its versions.
import { address, call, send } from "../../api.js";
import { html } from "../../html.js";
import { when, whole } from "../../numbers.js";
import { Input, Search } from "../../parts/controls.js";
import { Form } from "../../parts/form.js";
import { Card, Chips, Done, Failure, Loaded, ModelLink, More, Note, Table } from "../../parts/layout.js";
import { StatusLink } from "../../parts/status.js";
import { aliasesOf, matches, moveQuestion, newestOf, servedNow } from "../../parts/versions.js";
import { draft, task } from "../../store.js";
import { scoreOf } from "../../words.js";

const VERSIONS_AT_ONCE = 15;

export const NothingLive = ({ name, versions }) => html`<${Card} title="Nothing is live">
  <${Note}>Programs that ask for ${name} get the newest version. To choose one for them, open a version, such as <${ModelLink} id=${newestOf(versions).id} />, and press “Put it live”.<//>
<//>`;

export function Versions({ name, versions }) {
  const choices = draft("versions");
  const found = versions.filter((model) => matches(model, choices.get("search")));
  const reach = choices.get("reach", VERSIONS_AT_ONCE);
  const row = (model) => [
    html`<${ModelLink} id=${model.id} /> <${Chips} texts=${model.aliases} />${model.description && html`<${Note}>${model.description}<//>`}`,
    scoreOf(model),
    whole(model.row_count),
    when(model.created_at),
  ];
  const aliases = ({ items }) => items.length
    ? html`<div class="pair">${items.map((found) => html`<${Alias} key=${found.alias} found=${found} versions=${versions} />`)}</div>`
    : html`<${NothingLive} name=${name} versions=${versions} />`;
  return html`<${Loaded} from=${aliasesOf(name)}>${aliases}<//>
    <${Card} title="Versions">
      <${Search} placeholder="A number, an alias or a description" ...${choices.bind("search")} />
      ${found.length
        ? html`<${Table} stacked label="Versions" headings=${["Version", "Score", "Rows", "Trained"]} rows=${found.slice(0, reach).map(row)} />`
        : html`<p class="note" role="status">No version matches. Try fewer words.</p>`}
      <${More} more=${found.length > reach && (() => choices.set("reach", Infinity))} />
    <//>`;
}

function Alias({ found, versions }) {
  const { name, alias, version, challenger, previous_version: previous, revision } = found;
  const [path, id] = [`models/${name}/aliases/${alias}`, `${name}:${version}`];
  // A reason is for the next change only.
  const reason = draft(`${path} ${revision}`).bind("reason");
  const rolling = task(`roll back ${path}`);
  const guard = { reason: reason.value || null, expected_revision: revision };
  const canRollBack = versions.some((model) => model.version === previous);
  const toRollBack = () => moveQuestion({ title: `Roll ${alias} back to ${name}:${previous}?`, name, alias, found, to: previous, versions });
  const toRemove = () => ({
    title: `Remove ${name}@${alias}?`,
    lines: [`${servedNow(found)} After this they get an error.`, challenger && `The challenge by ${name}:${challenger.version} ends.`, "No version is deleted."],
  });
  return html`<${Card} title=${alias}>
    <p>Programs that ask for ${name}@${alias} get <${ModelLink} id=${id} />. <${StatusLink} model=${{ id }} /></p>
    ${challenger && html`<p>${name}:${challenger.version} is <a href="#/models/${name}/challenger">its challenger</a>.</p>`}
    <${Input} label="Reason for a change" placeholder="For the history" ...${reason} />
    <div class="side-by-side spaced">
      ${canRollBack && html`<${Form} quiet changes task=${rolling} button="Roll back to ${name}:${previous}" question=${toRollBack} action=${() => call("POST", `${path}/rollback`, { fields: guard })} />`}
      <${Form} quiet changes task=${task(`remove ${path}`)} button="Remove" question=${toRemove} action=${() => send("DELETE", address(path, guard))} />
    </div>
    ${!canRollBack && html`<p class="note spaced">${previous ? `It cannot be rolled back, since ${name}:${previous} has been deleted.` : "It has no earlier version to go back to."}</p>
      <${Failure} error=${rolling.error} />`}
    ${rolling.result?.id === id && html`<${Done}>Rolled back to ${id}.<//>`}
  <//>`;
}

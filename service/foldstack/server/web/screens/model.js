// One name: what its aliases point to, all its versions, and its history.
import { address, call, send } from "../api.js";
import { html } from "../html.js";
import { asOptions, Form, Input, Select } from "../parts/controls.js";
import { Card, Chips, Done, Loaded, ModelLink, More, Note, Table, Tabs } from "../parts/layout.js";
import { StatusLink } from "../parts/status.js";
import { aliasesFirst, matches, newestOf, versionsOf } from "../parts/versions.js";
import { draft, list, task } from "../store.js";
import { count, percent, scoreOf, when, whole } from "../words.js";
import { Challenge } from "./challenge.js";

const TABS = { "": ["Versions", Versions], history: ["History", History] };
const VERSIONS_AT_ONCE = 15;

const from = (change) => (change.previous_version ? ` from version ${change.previous_version}` : "");
const SENTENCES = {
  publish: (change) => `Trained version ${change.version}`,
  import: (change) => `Imported version ${change.version}`,
  delete: (change) => `Deleted version ${change.version}`,
  move_alias: (change) => `Moved ${change.alias}${from(change)} to version ${change.version}`,
  challenge: ({ alias, version, challenger, share }) =>
    challenger ? `Version ${challenger} challenges version ${version} on ${alias}, ${share ? `with ${percent(share)} of the rows` : "in the shadow"}` : `Ended the challenge on ${alias}`,
  promote: (change) => `Promoted version ${change.version} on ${change.alias}, in place of version ${change.previous_version}`,
  roll_back: (change) => `Rolled ${change.alias} back${from(change)} to version ${change.version}`,
  delete_alias: (change) => `Removed ${change.alias}${from(change)}`,
};

export function Model({ item: name, tab }) {
  const tabs = ({ items }) => html`${items.length > 0 && html`<${Note}>Predicts <b>${newestOf(items).target}</b>. ${count(items.length, "version")}.<//>`}
    <${Tabs} base="#/models/${name}" tabs=${TABS} tab=${tab} name=${name} versions=${aliasesFirst(items)} />`;
  return html`<div class="heading"><h1>${name}</h1><a class="button quiet" href="#/compare/${name}">Compare versions</a></div>
    <${Loaded} from=${versionsOf(name)}>${tabs}<//>`;
}

function Versions({ name, versions }) {
  if (!versions.length) return html`<${Card}><${Note}>No version has this name. <a href="#/train">Train one</a>, or go to <a href="#/models">your models</a>.<//><//>`;
  const choices = draft(`versions ${name}`);
  const aliases = versions.flatMap((model) => model.aliases.map((alias) => html`<${Alias} key=${alias} alias=${alias} model=${model} />`));
  const found = versions.filter((model) => matches(model, choices.get("search")));
  const reach = choices.get("reach", VERSIONS_AT_ONCE);
  const row = (model) => [
    html`<${ModelLink} id=${model.id} /> <${Chips} texts=${model.aliases} />${model.description && html`<${Note}>${model.description}<//>`}`,
    scoreOf(model),
    whole(model.row_count),
    when(model.created_at),
  ];
  return html`${aliases.length ? html`<div class="pair">${aliases}</div>` : html`<${Card} title="Nothing is live">
      <${Note}>Programs that ask for ${name} get the newest version. To choose one for them, <a href="#/models/${newestOf(versions).id}/manage">put it live</a>.<//>
    <//>`}
    <${Card} title="Versions">
      <div class="search"><${Input} type="search" label="Search" placeholder="A number, an alias or a description" ...${choices.bind("search")} /></div>
      ${found.length
        ? html`<${Table} stacked label="Versions" headings=${["Version", "Score", "Rows", "Trained"]} rows=${found.slice(0, reach).map(row)} />`
        : html`<p class="note" role="status">No version matches. Try fewer words.</p>`}
      <${More} more=${found.length > reach && (() => choices.set("reach", Infinity))} />
    <//>`;
}

function Alias({ alias, model }) {
  const path = `models/${model.name}/aliases/${alias}`;
  const choices = draft(path);
  const rolling = task(`roll back ${path}`);
  const reasoned = (route) => address(route, { reason: choices.get("reason") });
  const asked = `Programs that ask for ${model.name}@${alias}`;
  return html`<${Card} title=${alias}>
    <p>${asked} get <${ModelLink} id=${model.id} />. <${StatusLink} model=${model} /></p>
    <${Input} label="Reason for a change" placeholder="For the history" ...${choices.bind("reason")} />
    <div class="side-by-side spaced">
      <${Form} quiet changes task=${rolling} button="Roll back" question="${asked} will get the version that it had before ${model.id}. Roll back?"
        action=${() => call("POST", address(reasoned(`${path}/rollback`), { expected_version: model.version }))} />
      <${Form} quiet changes task=${task(`remove ${path}`)} button="Remove" question="${asked} will get an error. Remove it?"
        action=${() => send("DELETE", reasoned(path))} />
    </div>
    ${rolling.result?.id === model.id && html`<${Done}>Rolled back to ${model.id}.<//>`}
    <${Challenge} path=${path} model=${model} reason=${choices.get("reason")} />
  <//>`;
}

function History({ name, versions }) {
  const { bind, get } = draft(`history ${name}`);
  const until = new Date(get("until")).toJSON();
  const row = (change) => [SENTENCES[change.action](change), when(change.at), change.reason && html`<${Note}>${change.reason}<//>`, change.by];
  const listed = ({ items, more }) => items.length
    ? html`<${Table} stacked label="History" headings=${["What", "When", "Why", items.some((change) => change.by) ? "By" : ""]} rows=${items.map(row)} /><${More} more=${more} />`
    : html`<${Note}>Nothing had happened by then. Try a later time.<//>`;
  return html`<${Card} title="Every change, newest first">
    <${Note}>To see what was live at some time, choose an alias and that time, and read the first line.<//>
    <div class="fields roomy">
      <${Select} label="Alias" options=${asOptions(versions.flatMap((model) => model.aliases), "Everything")} ...${bind("alias")} />
      <${Input} label="Up to" type="datetime-local" ...${bind("until")} />
    </div>
    <${Loaded} from=${list(address(`models/${name}/history`, { alias: get("alias"), until }))}>${listed}<//>
  <//>`;
}

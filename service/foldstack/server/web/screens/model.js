// One name, with a tab for what is live, its versions, its challengers and its history.
import { html } from "../html.js";
import { count } from "../numbers.js";
import { Card, Chips, Loaded, ModelLink, Note, Tabs } from "../parts/layout.js";
import { aliasesFirst, versionsOf } from "../parts/versions.js";
import { Challengers } from "./model/challenger.js";
import { History } from "./model/history.js";
import { Versions } from "./model/versions.js";
import { Overview } from "./version/overview.js";

function Live({ versions: [model] }) {
  const tab = (name, text) => html`<a href="#/models/${model.id}/${name}">${text}</a>`;
  return html`<p class="spaced">This is <${ModelLink} id=${model.id} />${model.aliases.length ? html` <${Chips} texts=${model.aliases} />` : ", the newest version. "}
      ${model.forecasting ? tab("forecast", "Forecast") : [tab("try", "Try a row"), " · ", tab("score", "Score a file")]}</p>
    <${Overview} model=${model} />`;
}

const TABS = { "": ["Overview", Live], versions: ["Versions", Versions], challenger: ["Challenger", Challengers], history: ["History", History] };

const Gone = () => html`<${Card}><${Note}>No version has this name. <a href="#/train">Train one</a>, or go to <a href="#/models">your models</a>.<//><//>`;
// The history outlives the versions.
const TABS_OF_NOTHING = { "": ["Overview", Gone], versions: ["Versions", Gone], history: TABS.history };

export function Model({ item: name, tab }) {
  const tabs = ({ items }) => html`${items.length > 0 && html`<${Note}>Predicts <b>${aliasesFirst(items)[0].target}</b>. ${count(items.length, "version")}.<//>`}
    <${Tabs} base="#/models/${name}" tabs=${items.length ? TABS : TABS_OF_NOTHING} tab=${tab} name=${name} versions=${aliasesFirst(items)} />`;
  return html`<div class="heading"><h1>${name}</h1><a class="button quiet" href="#/compare/${name}">Compare versions</a></div>
    <${Loaded} from=${versionsOf(name)}>${tabs}<//>`;
}

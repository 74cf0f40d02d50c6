// Draws the screen that the address names: #/section, #/section/item or #/section/item/tab.
import { html } from "./html.js";
import { changeKey, currentKey, lacksAKey } from "./key.js";
import { NotFound } from "./parts/layout.js";
import { Compare } from "./screens/compare.js";
import { Datasets } from "./screens/datasets.js";
import { Home } from "./screens/home.js";
import { Import } from "./screens/import.js";
import { Job, Jobs } from "./screens/jobs.js";
import { Model } from "./screens/model.js";
import { Recipes } from "./screens/recipes.js";
import { Report, Reports } from "./screens/reports.js";
import { Train } from "./screens/train.js";
import { Version } from "./screens/version.js";
import { refresh, start } from "./store.js";
import { render } from "./vendor/preact.js";
import { tasks } from "./words.js";

const NAVIGATION = { models: "Models", train: "Train", recipes: "Recipes", jobs: "Jobs", reports: "Reports", data: "Data" };
const SECTIONS = new Map(Object.entries({ models: Home, train: Train, recipes: Recipes, import: Import, compare: Compare, jobs: Jobs, reports: Reports, data: Datasets }));
const ITEMS = new Map(Object.entries({ models: Model, compare: Compare, jobs: Job, reports: Report }));

function screenOf(section, item) {
  if (!item) return SECTIONS.get(section);
  // An item goes into a path, so it may hold nothing that leads out of it.
  if (!/^[\w:@-]+$/.test(item)) return null;
  return section === "models" && /[:@]/.test(item) ? Version : ITEMS.get(section);
}

function Header({ section }) {
  const link = ([name, text]) => html`<a href="#/${name}" aria-current=${name === section ? "page" : null}>${text}</a>`;
  const ofTheKey = lacksAKey() ? "Enter a key" : currentKey() && "Change key";
  return html`<header>
    <a class="brand" href="#/models"><img src="static/web/icon.svg" alt="" width="24" height="24" />Foldstack</a>
    <nav aria-label="Sections">${Object.entries(NAVIGATION).map(link)}<a href="docs">API</a></nav>
    ${ofTheKey && html`<button class="quiet" onClick=${() => changeKey().then(refresh)}>${ofTheKey}</button>`}
  </header>`;
}

// The first click of a double click changes the page, so the second would hit whatever is there now.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button, a")) (event.preventDefault(), event.stopPropagation());
}, { capture: true });

let drawn = null;

start(() => {
  const [, given, item = "", tab = ""] = location.hash.split("/");
  const section = given || "models";
  const Screen = screenOf(section, item) ?? NotFound;
  const place = `${section}/${item}`;
  tasks(); // Most screens name metrics, so their headings stay loaded.
  render(
    html`<${Header} section=${section} /><main tabindex="-1" key=${place}><${Screen} item=${item} tab=${tab} /></main>`,
    document.querySelector("#page"),
  );
  const headings = [...document.querySelectorAll("h1, .tabs [aria-current]")].map((each) => each.textContent);
  document.title = [...headings, "Foldstack"].join(" · ");
  if (drawn && drawn !== place) {
    document.querySelector("main").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  drawn = place;
});

// Shows the view that the address names: #/section or #/section/id.
import { failure, h } from "./dom.js";
import { modelView } from "./model.js";
import { modelsView } from "./models.js";
import { reportsView, reportView } from "./reports.js";
import { jobView, trainView } from "./train.js";

const LISTS = new Map([["models", modelsView], ["reports", reportsView]]);
const ITEMS = new Map([["models", modelView], ["reports", reportView], ["jobs", jobView]]);
const main = document.querySelector("main");

async function show() {
  const address = location.hash;
  const [, section = "train", id] = address.split("/");
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  }
  // An ID goes into a path, so it may hold nothing that leads out of it.
  const view = (/^[\w:@-]+$/.test(id ?? "") ? ITEMS : LISTS).get(section) ?? trainView;
  const content = await view(id).catch(failure);
  if (location.hash !== address) return;
  main.replaceChildren(h("div", {}, content));
  document.title = `${main.querySelector("h1, h2")?.textContent ?? "Error"} · Foldstack`;
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("hashchange", show);
show();

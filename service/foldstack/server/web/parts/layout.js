// The pieces that screens are laid out with.
import { Outage } from "../api.js";
import { html } from "../html.js";
import { prose } from "../messages.js";
import { refresh } from "../store.js";

export const Card = ({ title, children }) => html`<section class="card">${title && html`<h2>${title}</h2>`}${children}</section>`;
export const Note = ({ children }) => html`<p class="note">${children}</p>`;
export const Done = ({ children }) => html`<p class="done" role="status">${children}</p>`;
export const Chips = ({ texts }) => texts.map((text) => html`<span class="chip">${text}</span>`);
export const Busy = ({ children }) => html`<p class="note busy" role="status">${children}</p>`;
export const ModelLink = ({ id, tab }) => html`<a href="#/models/${id}${tab ? `/${tab}` : ""}">${id}</a>`;
export const ModelLinks = ({ ids, tab }) => ids.map((id, at) => [at > 0 && ", ", html`<${ModelLink} id=${id} tab=${tab} />`]);

// The `tone` of a badge or a verdict is good, doubtful, bad or none.
export const Badge = ({ tone = "", children }) => html`<span class="status ${tone}">${children}</span>`;
export const Verdict = ({ tone = "", children }) => html`<p class="verdict ${tone}">${children}</p>`;

// `facts` maps each name to its value. Those without a value are left out.
export function Facts({ facts, isLarge }) {
  const fact = ([name, value]) => (value || value === 0) && html`<div key=${name}><dt>${name}</dt><dd>${value}</dd></div>`;
  const known = Object.entries(facts).map(fact).filter(Boolean);
  return known.length > 0 && html`<dl class=${isLarge ? "figures" : "facts"}>${known}</dl>`;
}

// As a `ref`, this brings an element into view when it first appears.
export const reveal = (node) => void (node && requestAnimationFrame(() => node.scrollIntoView({ block: "nearest" })));

export const Failure = ({ error, isQuiet }) => error && html`<p class="error" role="alert" ref=${isQuiet ? undefined : reveal}>${prose(error.message)}</p>`;

export function Warnings({ list }) {
  return list.length > 0 && html`<ul class="warnings">${list.map((each) => html`<li>${prose(each.message)}</li>`)}</ul>`;
}

// A part that opens on a click, or by itself when `isOpen`. It never shuts under the user's hands.
export function Folded({ title, isOpen, children }) {
  const open = (node) => void (node && isOpen && !node.wasOpened && (node.open = node.wasOpened = true));
  return html`<details ref=${open}><summary>${title}</summary>${children}</details>`;
}

export const NotFound = () => html`<h1>There is no such page</h1><${Note}>Go to <a href="#/models">your models</a>.<//>`;

// Shows a resource through `children`, a function of its data, or says why it cannot yet.
export function Loaded({ from: { data, error }, children }) {
  const trouble = error instanceof Outage
    ? html`<p class="warnings" role="status">The service is not answering. This page keeps trying${data ? ", and shows what it last saw" : ""}.</p>`
    : error && html`<div class="error" role="alert">
        <p>${prose(error.message)}</p>
        <div class="actions"><button class="quiet" onClick=${refresh}>Try again</button><a href="#/models">All models</a></div>
      </div>`;
  return [trouble, data ? children(data) : !error && html`<${Busy}>Loading…<//>`];
}

// On a narrow screen each row of a `stacked` table becomes a block, with its headings beside its cells.
// In one that `wraps`, the small print of a cell goes under it.
export function Table({ label, headings, rows, keys, stacked, tall, wraps }) {
  const cells = (row) => row.map((cell, at) => html`<td data-heading=${headings[at]}><div>${cell}</div></td>`);
  return html`<div class="scroll ${tall ? "tall" : ""}" role="group" aria-label=${label} tabindex="0">
    <table class=${stacked ? "stacked" : wraps ? "wraps" : ""}>
      <thead><tr>${headings.map((text) => (text ? html`<th scope="col">${text}</th>` : html`<td />`))}</tr></thead>
      <tbody>${rows.map((row, at) => html`<tr key=${keys?.[at]}>${cells(row)}</tr>`)}</tbody>
    </table>
  </div>`;
}

// A link to where a version is put to use.
export const UseLink = ({ model: { id, forecasting } }) => html`<a href="#/models/${id}/${forecasting ? "forecast" : "score"}">${forecasting ? "download a forecast" : "score a file"}</a>`;

export const More = ({ more }) => more && html`<div class="actions"><button class="quiet" onClick=${more}>Show more</button></div>`;

// `tabs` maps the last part of each address to a title and a view, which gets the other properties.
export function Tabs({ base, tabs, tab, ...properties }) {
  const link = ([name, [title]]) => html`<a href="${base}${name && "/"}${name}" aria-current=${name === tab ? "page" : null}>${title}</a>`;
  const View = Object.hasOwn(tabs, tab) && tabs[tab][1];
  return html`<nav class="tabs" aria-label="Parts of this page">${Object.entries(tabs).map(link)}</nav>
    ${View ? html`<${View} ...${properties} />` : html`<${Card}><${Note}>This model has no such part. Choose one above.<//><//>`}`;
}

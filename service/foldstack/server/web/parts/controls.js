// The controls of forms. Each control takes `value` and `set`, as a draft's `bind` gives them.
import { html } from "../html.js";
import { asName, breakable } from "../words.js";

const MOST_SUGGESTIONS = 200;
const MOST_CHOICES_WITHOUT_SCROLLING = 12;

export function Input({ label, value, set, hint, suggestions, long, ...attributes }) {
  const list = suggestions?.length ? `for-${encodeURIComponent(label)}` : null;
  return html`<div class="field ${long ? "wide" : ""}">
    <label><span>${breakable(label)}</span>
      <${long ? "textarea" : "input"} value=${value} onInput=${(event) => set(event.target.value)} list=${list} ...${attributes} />
    </label>
    ${list && html`<datalist id=${list}>${suggestions.slice(0, MOST_SUGGESTIONS).map((each) => html`<option value=${each} />`)}</datalist>`}
    ${hint && html`<small>${hint}</small>`}
  </div>`;
}

// `options` are pairs of a value and its text.
export function Select({ label, value, set, options, hint, isLabelHidden }) {
  const control = html`<select aria-label=${label} value=${value} onChange=${(event) => set(event.target.value)}>
    ${options.map(([each, text]) => html`<option value=${each}>${text}</option>`)}
  </select>`;
  return isLabelHidden ? control : html`<div class="field"><label><span>${label}</span>${control}</label>${hint && html`<small>${hint}</small>`}</div>`;
}

export const asOptions = (names, none) => [...(none ? [["", none]] : []), ...names.map((name) => [name, name])];

export function Checklist({ label, value, set, options, hint, hasAll }) {
  const toggle = (each) => set(value.includes(each) ? value.filter((other) => other !== each) : [...value, each]);
  const box = ([each, text]) => html`<label key=${each}>
    <input type="checkbox" checked=${value.includes(each)} onChange=${() => toggle(each)} /><span>${text}</span>
  </label>`;
  const isLong = options.length > MOST_CHOICES_WITHOUT_SCROLLING;
  return html`<fieldset>
    <legend>${label}${isLong && `: ${value.length} of ${options.length}`}</legend>
    <div class="checklist ${isLong ? "long" : ""}">${options.map(box)}</div>
    ${hasAll && html`<button type="button" class="link" onClick=${() => set(value.length ? [] : options.map(([each]) => each))}>${value.length ? "Untick all" : "Tick all"}</button>`}
    ${hint && html`<small>${hint}</small>`}
  </fieldset>`;
}

// A name as the user would write it. `asName` of its value is what the service is sent.
export function NameInput({ value, hint, ...rest }) {
  const name = asName(value);
  const problem = value && !name ? "A name needs a letter from a to z, or a digit." : "";
  const spelling = problem || (name !== value && `Saved as ${name}.`);
  const validate = (node) => void node?.setCustomValidity(problem);
  return html`<${Input} value=${value} hint=${[spelling, hint].filter(Boolean).join(" ")} ref=${validate} ...${rest} />`;
}

export const Search = (properties) => html`<div class="search"><${Input} type="search" label="Search" ...${properties} /></div>`;

// Tells whether each word of a search is somewhere in the texts.
export function isFound(search, texts) {
  const text = texts.join(" ").toLowerCase();
  return search.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

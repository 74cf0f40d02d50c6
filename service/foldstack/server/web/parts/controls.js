// Forms and their controls. Each control takes `value` and `set`, as a draft's `bind` gives them.
import { html } from "../html.js";
import { refresh } from "../store.js";
import { asName, breakable } from "../words.js";
import { Busy, Failure } from "./layout.js";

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

export function Checklist({ label, value, set, options }) {
  const toggle = (each) => set(value.includes(each) ? value.filter((other) => other !== each) : [...value, each]);
  const box = ([each, text]) => html`<label key=${each}>
    <input type="checkbox" checked=${value.includes(each)} onChange=${() => toggle(each)} /><span>${text}</span>
  </label>`;
  const isLong = options.length > MOST_CHOICES_WITHOUT_SCROLLING;
  return html`<fieldset>
    <legend>${label}${isLong && value.length > 0 && `: ${value.join(", ")}`}</legend>
    <div class="checklist ${isLong ? "long" : ""}">${options.map(box)}</div>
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

// Runs `action` as `task`, and shows its error in place. `next` gives an address from its result.
// Whatever it `changes` is loaded again even after an error, since a lost reply may have been a success.
export function Form({ task, action, next, button, doing = "Working…", changes, repeats, waitsFor, question, quiet, children }) {
  async function submit(event) {
    event.preventDefault();
    if ((task.isBusy && !repeats) || (question && !confirm(question))) return;
    await task.run(action, next);
    if (changes) refresh();
  }
  return html`<form onSubmit=${submit} aria-busy=${Boolean(task.isBusy)}>
    ${children}
    <div class="actions"><button class=${quiet ? "quiet" : ""} disabled=${waitsFor?.isBusy}>${button}</button>${task.isBusy && html`<${Busy}>${doing}<//>`}</div>
    <${Failure} error=${task.error} />
  </form>`;
}

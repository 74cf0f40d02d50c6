// Sending a form, and asking first if that changes what production answers or cannot be undone.
import { html } from "../html.js";
import { refresh } from "../store.js";
import { render } from "../vendor/preact.js";
import { Busy, Failure } from "./layout.js";

const place = document.querySelector("#question");
const DECLINED = new Error();

// `risks` are sentences that the user must tick off before the button works.
function ask({ title, lines, risks = [], button }) {
  const close = (answer) => (event) => (event.preventDefault(), place.firstChild.close(answer));
  return new Promise((resolve) => {
    const onClose = ({ target }) => (resolve(Boolean(target.returnValue)), render(null, place));
    const onClick = (event) => event.target.form.reportValidity() && close("yes")(event);
    render(html`<dialog aria-labelledby="question-title" onClose=${onClose}>
      <form onSubmit=${(event) => event.preventDefault()}>
        <h2 id="question-title">${title}</h2>
        ${lines.filter(Boolean).map((line) => html`<p>${line}</p>`)}
        ${risks.length > 0 && html`<ul class="warnings">${risks.map((risk) => html`<li>${risk}</li>`)}</ul>
          <div class="checklist whole"><label><input type="checkbox" required /><span>The programs that ask are ready for this</span></label></div>`}
        <div class="actions spaced">
          <button type="button" onClick=${onClick}>${button}</button>
          <button type="button" class="quiet" autofocus onClick=${close("")}>Cancel</button>
        </div>
      </form>
    </dialog>`, place);
    place.firstChild.showModal();
  });
}

addEventListener("hashchange", () => place.firstChild?.close());

// Returns the question that the user has agreed to, provided that it would still be put the same way.
async function agreed(question, button) {
  const address = location.hash;
  const asked = await question();
  if (!asked) return null;
  if (address !== location.hash || !(await ask({ button, ...asked }))) throw DECLINED;
  if (JSON.stringify(await question()) !== JSON.stringify(asked)) {
    throw new Error(`This was changed meanwhile, so nothing was done. Press “${button}” again to see how it stands now.`);
  }
  return asked;
}

// Runs `action` as `task`, and shows its error in place. `next` gives an address from its result.
// `question` gives what to ask first, if anything, and the action gets that as `asked`.
// Whatever it `changes` is loaded again even after an error, since a lost reply may have been a success.
// Enter in a field sends only a form that `isHarmless`, and only such a form may be sent while it is busy.
export function Form({ task, action, next, question, button, doing = "Working…", changes, isHarmless, isWaiting, quiet, children }) {
  async function submit() {
    if (task.isBusy && !isHarmless) return;
    await task.run(async (isLatest) => {
      const asked = question && (await agreed(question, button).catch((error) => {
        if (error === DECLINED) task.clear();
        throw error;
      }));
      return action({ asked, isLatest });
    }, next);
    if (changes) refresh();
  }
  const onSubmit = (event) => (event.preventDefault(), isHarmless && submit());
  const onClick = ({ target }) => !isHarmless && target.form.reportValidity() && submit();
  // The browser cannot point to a faulty field in a part that is shut.
  const onInvalid = ({ target }) => target.closest("details")?.setAttribute("open", "");
  return html`<form onSubmit=${onSubmit} onInvalidCapture=${onInvalid} aria-busy=${Boolean(task.isBusy)}>
    ${children}
    <div class="actions">
      <button key=${button} type=${isHarmless ? "submit" : "button"} class=${quiet ? "quiet" : ""} disabled=${isWaiting} onClick=${onClick}>${button}</button>
      ${task.isBusy && html`<${Busy}>${doing}<//>`}
    </div>
    <${Failure} error=${task.error} />
  </form>`;
}

// Bringing in a model that was exported elsewhere, or saved in Python.
import { call } from "../api.js";
import { html } from "../html.js";
import { Form, Input, NameInput } from "../parts/controls.js";
import { chosenFile, FileChooser } from "../parts/files.js";
import { Card, Note } from "../parts/layout.js";
import { task } from "../store.js";
import { asName, LABELS } from "../words.js";

export function Import() {
  const source = chosenFile("import");
  const { bind, get } = source.choices;
  const action = () => call("POST", "models", source.request({ name: asName(get("name")), reason: get("reason") }));
  return html`<h1>Import a model</h1>
    <${Note}>It becomes the next version of its name, and gives the answers that it gave before.<//>
    <${Card}>
      <${Form} task=${task("import")} action=${action} next=${(model) => `#/models/${model.id}`} button="Import">
        <${FileChooser} label="An exported model" formats="its name ends in .foldstack" source=${source} />
        <div class="fields">
          <${NameInput} label=${LABELS.name} placeholder="As in the file" ...${bind("name")} />
          <${Input} label="Reason" placeholder="For the history" ...${bind("reason")} />
        </div>
      <//>
    <//>`;
}

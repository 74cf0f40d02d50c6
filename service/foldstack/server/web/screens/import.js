// Bringing in a model that was exported elsewhere, or saved in Python.
import { call } from "../api.js";
import { html } from "../html.js";
import { Input, NameInput } from "../parts/controls.js";
import { FileChooser, fileOf, stem } from "../parts/files.js";
import { Form } from "../parts/form.js";
import { Card, Note } from "../parts/layout.js";
import { newestOf, succession, versionsNow } from "../parts/versions.js";
import { asName, LABELS } from "../words.js";

export function Import() {
  const source = fileOf("import");
  const { bind, get } = source.choices;
  // An exported file is named after its model and its version.
  const name = bind("name", (source.file && asName(stem(source.file).replace(/-\d+( \(\d+\))?$/, ""))) || "model");

  async function question() {
    const versions = source.file ? await versionsNow(asName(name.value)) : [];
    const newest = versions.length > 0 && newestOf(versions);
    return newest && { title: `Add a version to ${newest.name}?`, lines: [`${newest.name} exists, and predicts “${newest.target}”.`, succession(newest)] };
  }

  const action = source.finishing(() => call("POST", "models", source.request({ name: asName(name.value), reason: get("reason") })));
  return html`<h1>Import a model</h1>
    <${Note}>It becomes the next version of its name, and gives the answers that it gave before.<//>
    <${Card}>
      <${Form} task=${source.sending} question=${question} action=${action} next=${(model) => `#/models/${model.id}`} isWaiting=${source.upload.isBusy} button="Import">
        <${FileChooser} label="An exported model" formats="its name ends in .foldstack" source=${source} />
        ${source.file && html`<div class="fields roomy">
          <${NameInput} required label=${LABELS.name} ...${name} />
          <${Input} label="Reason" placeholder="For the history" ...${bind("reason")} />
        </div>`}
      <//>
    <//>`;
}

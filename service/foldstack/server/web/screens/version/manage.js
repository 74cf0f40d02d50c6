// Putting a version live, exporting it and deleting it.
import { address, call, receive, save, send } from "../../api.js";
import { html } from "../../html.js";
import { Checklist, Form, Input, NameInput } from "../../parts/controls.js";
import { Card, Done, Note } from "../../parts/layout.js";
import { draft, task } from "../../store.js";
import { asName, count } from "../../words.js";

const USUAL_ALIASES = ["production", "staging"];

export function Manage({ model }) {
  const { bind, get } = draft(`manage ${model.id}`);
  const [moving, erasing] = [task(`move ${model.id}`), task(`erase ${model.name}`)];
  const alias = bind("alias", USUAL_ALIASES[0]);

  async function move() {
    const fields = { version: model.version, reason: get("reason") || null };
    await call("PUT", `models/${model.name}/aliases/${asName(alias.value)}`, { fields });
    return asName(alias.value);
  }
  async function challenge() {
    const [name, share] = [asName(get("challenged", USUAL_ALIASES[0])), Number(get("share", "0")) / 100];
    await call("PUT", `models/${model.name}/aliases/${name}`, { fields: { challenger: { version: model.version, share } } });
  }
  async function download() {
    const query = { include_training_rows: get("consent", []).length > 0 };
    save((await receive("GET", address(`models/${model.id}/export`, query))).blob, `${model.name}-${model.version}.foldstack`);
  }
  const remove = () => send("DELETE", address(`models/${model.id}`, { reason: get("reason to delete") }));
  const erase = () => call("POST", `models/${model.name}/erase`, { fields: { all_rows: true } });

  return html`<div class="pair">
    <${Card} title="Put it live">
      <${Note}>An alias is a name that programs ask for. They switch at once, and no request fails. You can <a href="#/models/${model.name}">roll it back</a>.<//>
      <${Form} changes task=${moving} action=${move} button="Put it live">
        <div class="fields roomy">
          <${NameInput} required label="Alias" suggestions=${USUAL_ALIASES} ...${alias} />
          <${Input} label="Reason" placeholder="For the history" ...${bind("reason")} />
        </div>
      <//>
      ${model.aliases.includes(moving.result) && html`<${Done}>${model.name}@${moving.result} now answers with ${model.id}.<//>`}
    <//>
    <${Card} title="Try it as a challenger">
      <${Note}>It then scores every row that the alias gets with an ID, and the two are compared as the outcomes come in.<//>
      <${Form} quiet changes task=${task(`challenge ${model.id}`)} action=${challenge} next=${() => `#/models/${model.name}`} button="Enter it">
        <div class="fields roomy">
          <${NameInput} required label="Alias to challenge" suggestions=${USUAL_ALIASES} ...${bind("challenged", USUAL_ALIASES[0])} />
          <${Input} label="Percent of the rows that it answers" type="number" min="0" max="100" step="any" hint="With 0 it runs in the shadow." ...${bind("share", "0")} />
        </div>
      <//>
    <//>
    <${Card} title="Export">
      <${Note}>One file, to import into another service or to load in Python. It holds no training row.<//>
      <${Form} quiet task=${task(`export ${model.id}`)} action=${download} button="Download the model">
        <${Checklist} label="If the model needs its rows to predict" options=${[["rows", "Include training rows"]]} ...${bind("consent", [])} />
      <//>
    <//>
    <${Card} title="Erase logged rows">
      <${Note}>This forgets the rows that were scored with IDs, and their outcomes, for every version of ${model.name}, and the data sets made from them.<//>
      <${Form} quiet changes task=${erasing} action=${erase} button="Erase them" question="Erase all logged rows of ${model.name}? This cannot be undone." />
      ${erasing.result && html`<${Done}>Erased ${count(erasing.result.erased, "row")}.
        ${erasing.result.model_ids.length > 0 && ` These versions have learnt from them: ${erasing.result.model_ids.join(", ")}.`}<//>`}
    <//>
    <${Card} title="Delete">
      <${Note}>A version cannot be deleted while an alias points to it.<//>
      <${Form} quiet task=${task(`delete ${model.id}`)} action=${remove} next=${() => `#/models/${model.name}`} button="Delete this version"
        question="Delete ${model.id}? This cannot be undone.">
        <div class="fields roomy"><${Input} label="Reason to delete it" placeholder="For the history" ...${bind("reason to delete")} /></div>
      <//>
    <//>
  </div>`;
}

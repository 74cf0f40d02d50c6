// Putting a version live, exporting it and deleting it.
import { address, call, receive, save, send } from "../../api.js";
import { html } from "../../html.js";
import { count, percent } from "../../numbers.js";
import { Checklist, Input, NameInput } from "../../parts/controls.js";
import { Form } from "../../parts/form.js";
import { Card, Done, Note, UseLink } from "../../parts/layout.js";
import { aliasesNow, challengedBy, moveQuestion, newestOf, risksOf, servedNow, versionsNow } from "../../parts/versions.js";
import { draft, task } from "../../store.js";
import { asName, LABELS } from "../../words.js";

const USUAL_ALIASES = ["production", "staging"];

async function standingOf(name, alias) {
  const [aliases, versions] = await Promise.all([aliasesNow(name), versionsNow(name)]);
  return { aliases, versions, found: aliases.find((each) => each.alias === alias) };
}

export const Manage = ({ model }) => html`<div class="pair">${[PutLive, ...(model.forecasting ? [] : [Enter]), Export, Erase, Delete].map((Part) => html`<${Part} model=${model} />`)}</div>`;

// With `isBrief` it is only the button, for the usual alias.
export function PutLive({ model, isBrief }) {
  const { name, version } = model;
  const { bind, get, set } = draft(`put live ${model.id}`);
  const [moving, typed] = [task(`move ${model.id}`), bind("alias", USUAL_ALIASES[0])];
  const alias = asName(typed.value);

  async function question() {
    const standing = await standingOf(name, alias);
    if (standing.found?.version === version) throw new Error(`${name}@${alias} answers with ${model.id} already.`);
    return moveQuestion({ title: `Put ${model.id} live as ${alias}?`, name, alias, to: version, ...standing });
  }

  async function move({ asked }) {
    await call("PUT", `models/${name}/aliases/${alias}`, { fields: { version, reason: get("reason") || null, expected_revision: asked.revision } });
    set("reason", "");
    return alias;
  }

  const done = model.aliases.includes(moving.result)
    && html`<${Done}>${name}@${moving.result} now answers with ${model.id}. Next, <${UseLink} model=${model} /> with it.<//>`;
  if (isBrief) return model.aliases.length || challengedBy(model) ? done : html`<${Form} changes task=${moving} question=${question} action=${move} button="Put it live" />`;
  return html`<${Card} title="Put it live">
    <${Note}>An alias is a name that programs ask for. They switch at once, and no request fails. You can <a href="#/models/${name}/versions">roll it back</a>.<//>
    <${Form} changes task=${moving} question=${question} action=${move} button="Put it live">
      <div class="fields roomy">
        <${NameInput} required label="Alias" suggestions=${USUAL_ALIASES} ...${typed} />
        <${Input} label="Reason" placeholder="For the history" ...${bind("reason")} />
      </div>
    <//>
    ${done}
  <//>`;
}

function Enter({ model }) {
  const { name, version } = model;
  const { bind, get } = draft(`challenge ${model.id}`);
  const [alias, share] = [asName(get("alias", USUAL_ALIASES[0])), Number(get("share", "0")) / 100];

  async function question() {
    const { found, versions } = await standingOf(name, alias);
    if (!found) throw new Error(`There is no ${name}@${alias} to challenge. Put a version live under that alias first.`);
    if (found.version === version) throw new Error(`${name}@${alias} answers with ${model.id}, which cannot challenge itself.`);
    const [champion, earlier] = [versions.find((each) => each.version === found.version), found.challenger];
    return {
      title: `Enter ${model.id} as the challenger?`,
      lines: [
        servedNow(found),
        share ? `After this they get ${model.id} for ${percent(share)} of the rows, and ${champion.id} for the rest.` : `After this they get ${champion.id} for all rows, while ${model.id} runs in the shadow.`,
        earlier && earlier.version !== version && `The challenge by ${name}:${earlier.version} ends.`,
      ],
      risks: share ? risksOf(champion, model) : [],
      revision: found.revision,
    };
  }

  const enter = ({ asked }) => call("PUT", `models/${name}/aliases/${alias}`, { fields: { challenger: { version, share }, expected_revision: asked.revision } });
  return html`<${Card} title="Try it as a challenger">
    <${Note}>It then scores every row that the alias gets with an ID, and the two are compared as the outcomes come in.<//>
    <${Form} quiet changes task=${task(`challenge ${model.id}`)} question=${question} action=${enter} next=${() => `#/models/${name}/challenger`} button="Enter it">
      <div class="fields roomy">
        <${NameInput} required label="Alias to challenge" suggestions=${USUAL_ALIASES} ...${bind("alias", USUAL_ALIASES[0])} />
        <${Input} label=${LABELS.share} type="number" min="0" max="100" step="any" hint="With 0 it runs in the shadow." ...${bind("share", "0")} />
      </div>
    <//>
  <//>`;
}

function Export({ model }) {
  const consent = draft(`export ${model.id}`).bind("consent", []);
  async function download() {
    const path = address(`models/${model.id}/export`, { include_training_rows: consent.value.length > 0 });
    save((await receive("GET", path)).blob, `${model.name}-${model.version}.foldstack`);
  }
  return html`<${Card} title="Export">
    <${Note}>One file, to import into another service or to load in Python. It holds no training row unless you tick the box.<//>
    <${Form} quiet task=${task(`export ${model.id}`)} action=${download} button="Download the model">
      <${Checklist} label=${model.forecasting ? "Without its rows, it forecasts only from a history that it is given" : "A model with nearest neighbours or an SVM cannot be exported without its rows"} options=${[["rows", LABELS.include_training_rows]]} ...${consent} />
    <//>
  <//>`;
}

function Erase({ model: { name } }) {
  const erasing = task(`erase ${name}`);
  const what = `the rows that were scored with IDs, and their outcomes, for every version of ${name}, and the data sets made from them`;
  const question = () => ({ title: `Erase all logged rows of ${name}?`, lines: [`This erases ${what}. It cannot be undone.`] });
  return html`<${Card} title="Erase logged rows">
    <${Note}>This erases ${what}.<//>
    <${Form} quiet changes task=${erasing} question=${question} action=${() => call("POST", `models/${name}/erase`, { fields: { all_rows: true } })} button="Erase them" />
    ${erasing.result && html`<${Done}>Erased ${count(erasing.result.erased, "row")}.
      ${erasing.result.model_ids.length > 0 && ` These versions have learnt from them: ${erasing.result.model_ids.join(", ")}.`}<//>`}
  <//>`;
}

function Delete({ model }) {
  const { name, version, id } = model;
  const reason = draft(`delete ${id}`).bind("reason");

  async function question() {
    const { aliases, versions } = await standingOf(name);
    const user = aliases.find((each) => [each.version, each.challenger?.version].includes(version));
    if (user) throw new Error(`${name}@${user.alias} uses ${id}, so it cannot be deleted. Under All versions, move or remove that alias, or end its challenge.`);
    const others = versions.filter((each) => each.version !== version);
    const successor = others.length > 0 && newestOf(others);
    const isNewest = !successor || successor.version < version;
    return {
      title: `Delete ${id}?`,
      lines: [
        `The model and its monitoring history are deleted, and cannot be brought back. Programs that ask for ${id} will get an error.`,
        isNewest && `Programs that ask for ${name} without an alias get ${id} at present. After this they get ${successor ? successor.id : "an error"}.`,
        !successor && `It is the last version, so the logged rows of ${name} and their outcomes are deleted too.`,
        ...aliases.filter((each) => each.previous_version === version).map((each) => `${name}@${each.alias} can no longer be rolled back.`),
        "Its table, its reports and the history of changes stay.",
      ],
      risks: isNewest && successor ? risksOf(model, successor) : [],
    };
  }

  return html`<${Card} title="Delete">
    <${Note}>A version cannot be deleted while an alias points to it.<//>
    <${Form} quiet task=${task(`delete ${id}`)} question=${question} action=${() => send("DELETE", address(`models/${id}`, { reason: reason.value }))}
      next=${() => `#/models/${name}/versions`} button="Delete this version">
      <div class="fields roomy"><${Input} label="Reason to delete it" placeholder="For the history" ...${reason} /></div>
    <//>
  <//>`;
}

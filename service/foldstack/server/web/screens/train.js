// From a file to a job that trains on it.
import { startJob } from "../api.js";
import { html } from "../html.js";
import { Input, NameInput, Select } from "../parts/controls.js";
import { stem } from "../parts/files.js";
import { Form } from "../parts/form.js";
import { Card, Folded, Note } from "../parts/layout.js";
import { ColumnsCard, Constraints, hasMore, learningForm, MoreFields, TableCard, TargetCard } from "../parts/learning.js";
import { OWN_RECIPES, OwnRecipe, recipeOf } from "../parts/recipes.js";
import { successionOf } from "../parts/versions.js";
import { asName, LABELS, PRESETS } from "../words.js";
import { following } from "./jobs.js";

export function Train() {
  const form = learningForm("train");
  return html`<div class="heading">
      <h1>Train a model</h1>
      ${form.source.file && html`<button class="quiet" onClick=${form.source.replace}>Start over</button>`}
    </div>
    <${Note}>Foldstack fits several different models to your table, and stacks them into one.<//>
    <${TableCard} form=${form} />
    ${form.table && html`<${Choices} form=${form} />`}`;
}

function Choices({ form }) {
  const { source, request } = form;
  const { bind, get } = source.choices;
  const [method, name] = [bind("method", "auto"), bind("name", asName(stem(source.file)) || "model")];
  // A preset that follows a paper splits the rows as the paper does.
  const study = form.study({ recipe: method.value in PRESETS ? { preset: method.value } : {} });
  const config = () => ({ ...request, name: asName(name.value), description: get("description") || null, recipe: recipeOf(method.value, source.choices) });
  const train = source.finishing(() => startJob("train", source.learning(config(), form.related.uploads)));
  const succession = asName(name.value) && successionOf(asName(name.value));
  return html`<${TargetCard} form=${form} study=${study} />
    <${ColumnsCard} form=${form} study=${study} />
    <${Card} title="How to train">
      <${Form} task=${source.sending} action=${train} next=${following} isWaiting=${form.isWaiting} button="Train" doing="Starting…">
        <div class="fields roomy">
          <${NameInput} required label=${LABELS.name} ...${name} />
          <${Select} label=${LABELS.recipe} options=${Object.entries({ ...PRESETS, ...OWN_RECIPES })} ...${method} />
          <${Input} label=${LABELS.time_limit} type="number" min="1" step="any" placeholder=${["auto", "fast"].includes(method.value) ? "60" : "None"} ...${bind("time_limit")} />
        </div>
        <${OwnRecipe} method=${method.value} choices=${source.choices} task=${study.data?.task} />
        <${Folded} title="Time, groups, weights and more" isOpen=${hasMore(form) || get("description")}>
          <div class="fields roomy">
            <${MoreFields} form=${form} study=${study} />
            <${Input} long label=${LABELS.description} maxlength="2000" ...${bind("description")} />
          </div>
        <//>
        <${Constraints} form=${form} study=${study} />
        ${succession && html`<p class="warnings">This name is in use. ${succession}</p>`}
      <//>
    <//>`;
}

// The recipes and algorithms that there are, and comparing recipes on one table.
import { call, Outage, send, startJob } from "../api.js";
import { html } from "../html.js";
import { Checklist, Input } from "../parts/controls.js";
import { Form } from "../parts/form.js";
import { Card, Folded, Loaded, Note, Table } from "../parts/layout.js";
import { ColumnsCard, hasMore, learningForm, MoreFields, TableCard, TargetCard } from "../parts/learning.js";
import { algorithms, OWN_RECIPES, OwnRecipe, presetName, recipeOf } from "../parts/recipes.js";
import { resource } from "../store.js";
import { LABELS, plain, PRESETS } from "../words.js";
import { following } from "./jobs.js";

const BASELINES = { best_member: "The best base model", vote: "A vote of the base models", bagging: "Bagging", random_forest: "Random forest", adaboost: "AdaBoost" };
const ROLES = { member: "base model", combiner: "combiner", base: "inside bagging or AdaBoost" };

export function Recipes() {
  const form = learningForm("recipes");
  return html`<div class="heading">
      <h1>Which recipe suits your table?</h1>
      ${form.source.file && html`<button class="quiet" onClick=${form.source.replace}>Start over</button>`}
    </div>
    <${Note}>A recipe says which models are stacked, and how. This cross-validates several on the same folds, and makes a report but no model.<//>
    <${TableCard} form=${form} />
    ${form.table && html`<${Comparison} form=${form} />`}
    <${Catalogue} />`;
}

function Comparison({ form }) {
  const { source, request } = form;
  const { bind, get, set } = source.choices;
  const study = form.study();
  const [methods, baselines] = [bind("methods", ["fast"]), bind("baselines", Object.keys(BASELINES))];
  // A job that came from elsewhere may have recipes that no control here could make.
  const earlier = get("candidates", []);
  const offered = [...Object.entries({ ...PRESETS, ...OWN_RECIPES }), ...earlier.map(({ name }) => [`earlier ${name}`, `${name}, as in the job`])];
  const candidate = (method) => earlier.find(({ name }) => method === `earlier ${name}`) ?? { name: method, recipe: recipeOf(method, source.choices) };

  async function compare() {
    if (!methods.value.length) throw new Error(`Tick at least one of “${LABELS.candidates}”.`);
    const candidates = offered.map(([method]) => method).filter((method) => methods.value.includes(method)).map(candidate);
    const fields = { ...request, candidates, baselines: baselines.value.toSorted(), folds: Number(get("folds", 5)), repeats: Number(get("repeats", 1)) };
    if (source.file.datasetIds) return startJob("compare", { fields: { ...fields, dataset_id: source.file.datasetIds[0] } });
    // Kept until a job has begun, so that a second try after a lost reply is the same request.
    const stored = `stored ${JSON.stringify(source.options())}`;
    const uploads = [source.file, ...Object.values(form.related.uploads)];
    const [keyOf, idOf] = [({ id }) => `${stored} ${id}`, (file) => get(keyOf(file))];
    for (const file of uploads.filter((each) => !idOf(each))) {
      const own = file === source.file ? {} : { upload_id: file.id, upload_name: file.name, sheet: "", header_row: "" };
      set(keyOf(file), (await call("POST", "datasets", source.request(own))).id);
    }
    const related = request.related?.map((item) => ({ ...item, dataset_id: idOf(form.related.uploads[item.name]) }));
    return startJob("compare", { fields: { ...fields, related, dataset_id: idOf(source.file) } }).catch(async (error) => {
      if (!(error instanceof Outage)) await Promise.all(uploads.map((file) => send("DELETE", `datasets/${idOf(file)}`).finally(() => set(keyOf(file), null))));
      throw error;
    });
  }

  return html`<${TargetCard} form=${form} study=${study} />
    <${ColumnsCard} form=${form} study=${study} />
    <${Card} title="What to compare">
      <${Form} task=${source.sending} action=${source.finishing(compare)} next=${following} isWaiting=${form.isWaiting} button="Compare" doing="Starting…">
        <${Checklist} label=${LABELS.candidates} options=${offered} ...${methods} />
        ${methods.value.map((method) => html`<${OwnRecipe} key=${method} method=${method} choices=${source.choices} task=${study.data?.task} />`)}
        <${Checklist} label=${LABELS.baselines} options=${Object.entries(BASELINES)} ...${baselines} />
        <div class="fields roomy">
          <${Input} required label=${LABELS.folds} type="number" min="2" max="20" ...${bind("folds", "5")} />
          <${Input} required label=${LABELS.repeats} type="number" min="1" max="20" ...${bind("repeats", "1")} />
          <${Input} label=${LABELS.time_limit} type="number" min="1" step="any" placeholder="None" hint="For the whole comparison." ...${bind("time_limit")} />
        </div>
        <${Folded} title="Time, groups, weights and more" isOpen=${hasMore(form)}><div class="fields roomy"><${MoreFields} form=${form} study=${study} /></div><//>
      <//>
    <//>`;
}

function Catalogue() {
  const wrapped = (text) => html`<${Note}>${text.replaceAll("`", "")}<//>`;
  const preset = ({ name, description }) => [presetName(name), wrapped(description)];
  const parameters = (params) => Object.entries(params).map(([name, schema]) => `${name} = ${JSON.stringify(schema.default)}`).join(", ");
  const algorithm = ({ name, description, roles, params }) => [
    html`<samp>${name}</samp>`,
    wrapped(`${description} Use: ${roles.map((role) => ROLES[role] ?? plain(role)).join(", ")}.`),
    wrapped(parameters(params)),
  ];
  return html`<${Card} title="Ready-made recipes">
    <${Loaded} from=${resource("presets")}>${({ items }) => html`<${Table} stacked label="Presets" headings=${["Recipe", "What it does"]} rows=${items.map(preset)} />`}<//>
    <${Folded} title="Algorithms for a recipe of your own">
      <${Loaded} from=${algorithms()}>
        ${({ items }) => html`<${Table} stacked label="Algorithms" headings=${["Algorithm", "What it is", "Parameters and their defaults"]} rows=${items.map(algorithm)} />`}
      <//>
    <//>
  <//>`;
}

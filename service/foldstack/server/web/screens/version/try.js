// One row's answer, with its reasons.
import { call } from "../../api.js";
import { html } from "../../html.js";
import { prose } from "../../messages.js";
import { amount, count, percent } from "../../numbers.js";
import { Bars } from "../../parts/charts.js";
import { asOptions, Input, Select } from "../../parts/controls.js";
import { Form } from "../../parts/form.js";
import { Busy, Card, Folded, Note, reveal, Table, Warnings } from "../../parts/layout.js";
import { targetsOf, viewOf } from "../../parts/targets.js";
import { draft, task } from "../../store.js";
import { inQuotes, LABELS } from "../../words.js";

const MOST_SUGGESTIONS = 1000;
const MOST_CLASSES = 6;
const MOST_REASONS = 8;
const COVERAGES = ["0.5", "0.8", "0.9", "0.95", "0.99"];
const USUAL_COVERAGE = "0.9";

const ANSWERS = { classification: Class, regression: Amount, multilabel: Tags };

const largestFirst = (shares) => Object.entries(shares).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
const asShares = (entries) => entries.map(([name, share]) => [name, share, percent(share)]);

// The interval or the set of labels that the user wants: its coverage, and the control that sets it.
export function intervalOf(model, { bind }) {
  if (model.thresholds) return { coverage: null };
  const unset = model.targets ? "Usual intervals, and no sets of labels" : model.classes && "No set of labels";
  const choice = bind("coverage", unset ? "" : USUAL_COVERAGE);
  const subject = model.targets ? "A set or an interval" : model.classes ? "A set" : "An interval";
  const options = COVERAGES.map((each) => [each, `${subject} that holds the truth ${Math.round(100 * each)} times in 100`]);
  const control = html`<${Select} label=${LABELS.coverage} options=${[...(unset ? [["", unset]] : []), ...options]} ...${choice} />`;
  return { coverage: Number(choice.value) || null, control };
}

export function TryRow({ model }) {
  const cells = draft(`row ${model.id}`);
  const [predicting, explaining] = [task(`predict ${model.id}`), task(`explain ${model.id}`)];
  const columns = model.columns.filter((column) => column.kind !== "ignored");
  const row = Object.fromEntries(columns.map(({ name }) => [name, cells.get(name, model.example_row[name] ?? "")]));
  const { coverage, control } = intervalOf(model, draft(`interval ${model.id}`));

  const choice = draft(`explained ${model.id}`).bind("target", targetsOf(model)[0]);
  const explain = (own, target) => explaining.run(() => call("POST", "explain", { fields: { model: model.id, rows: [own], target } }));

  async function predict() {
    const fields = { model: model.id, rows: [row] };
    explain(row, choice.value);
    return { row, coverage, ...(await call("POST", "predict", { fields: { ...fields, coverage, include_members: true, monitored: false } })) };
  }

  const input = (column) => html`<${Input} label=${column.name} placeholder="Empty" long=${column.kind === "text"}
    suggestions=${column.kind === "category" && column.categories.slice(0, MOST_SUGGESTIONS)} hint=${column.percentages && "Such as 12% or 0.12"}
    ...${cells.bind(column.name)} value=${row[column.name]} />`;
  const reply = predicting.result;
  const answerFor = (name) => reply.predictions[0].targets?.[name] ?? reply.predictions[0];
  function answer(name) {
    const own = viewOf(model, name);
    return html`${model.targets && html`<h3>${name}</h3>`}<${ANSWERS[own.task]} model=${own} coverage=${reply.coverage ?? USUAL_COVERAGE} ...${answerFor(name)} />`;
  }
  return html`<div class="pair top trial">
    <${Card} title="Try a row">
      <${Form} isHarmless task=${predicting} action=${predict} button="Predict" doing="Predicting…">
        ${model.related && html`<${Note}>Here you set the features of the related tables yourself. A program sends the related rows instead.<//>`}
        <div class="fields">${columns.map(input)}</div>
        <div class="fields roomy">${control}</div>
      <//>
    <//>
    <${Card} title="Answer">
      <div aria-live="polite">${reply
        ? html`<div ref=${reveal} class="revealed">
            ${JSON.stringify(reply.row) !== JSON.stringify(row) && html`<p class="warnings">The row has changed since. Press Predict again.</p>`}
            ${targetsOf(model).map(answer)}
            <${Warnings} list=${reply.warnings} />
          </div>`
        : html`<${Note}>Press Predict to see the answer, and the reasons for it.<//>`}
      </div>
      ${reply && model.targets && html`<div class="fields"><${Select} label="Target to explain" options=${asOptions(targetsOf(model))} value=${choice.value} set=${(name) => (choice.set(name), explain(reply.row, name))} /></div>`}
      ${reply && html`<${Reasons} from=${explaining} row=${reply.row} /><${Members} ...${answerFor(choice.value)} task=${viewOf(model, choice.value).task} />`}
    <//>
  </div>`;
}

function Class({ model, label, probabilities, label_set: labels, coverage }) {
  const likeliest = largestFirst(probabilities);
  const mark = model.threshold !== null && { name: model.positive_class, value: model.threshold };
  return html`<p class="answer">${label}</p>
    ${labels && html`<p>The set of labels that holds the truth ${Math.round(100 * coverage)} times in 100 ${labels.length ? `has ${inQuotes(labels)}` : "is empty"}.${(labels.length !== 1 || labels[0] !== label) && " So this case is doubtful."}</p>`}
    <${Bars} label="Probabilities" most=${1} mark=${mark} bars=${asShares(likeliest.slice(0, MOST_CLASSES))} />
    ${mark && html`<${Note}>This model says “${mark.name}” whenever its probability is above the threshold of ${percent(mark.value)}.<//>`}
    ${likeliest.length > MOST_CLASSES && html`<${Note}>These are the likeliest ${MOST_CLASSES} of ${likeliest.length} classes.<//>`}`;
}

function Tags({ model, labels, probabilities }) {
  const likeliest = largestFirst(probabilities).filter(([tag], at) => at < MOST_CLASSES || labels.includes(tag));
  const bars = likeliest.map(([tag, share]) => [tag, share, `${percent(share)}, needs ${percent(model.thresholds[tag])}`, labels.includes(tag) ? "" : "grey"]);
  return html`<p class="answer">${labels.join(", ") || "No tag"}</p>
    <${Bars} label="Probabilities" most=${1} bars=${bars} />`;
}

function Amount({ value, low, high, coverage }) {
  const text = (each) => amount(each, [value, low, high]);
  return html`<p class="answer">${text(value)}</p>
    <p>About ${Math.round(100 * coverage)} times in 100, the truth lies from ${text(low)} to ${text(high)}.</p>`;
}

function Reasons({ from: { isBusy, error, result }, row }) {
  if (isBusy) return html`<${Busy}>Finding the reasons…<//>`;
  if (error) return html`<h3>Why</h3><${Note}>${prose(error.message)}<//>`;
  if (!result) return null;
  const [{ label, base, value, contributions }] = result.explanations;
  const size = label === null ? amount : percent;
  const reasons = largestFirst(contributions).map(([name, share]) => [`${name}: ${row[name] === "" ? "empty" : row[name]}`, share]);
  const rest = reasons.splice(MOST_REASONS);
  if (rest.length) reasons.push([count(rest.length, "other column"), rest.reduce((sum, [, share]) => sum + share, 0)]);
  const bars = reasons.map(([name, share]) => [name, share, `${share < 0 ? "−" : "+"}${size(Math.abs(share))}`]);
  return html`<h3>Why</h3>
    <${Note}>${label === null ? "The answer" : `The probability of “${label}”`} is ${size(base, [value])} on average. This row's values move it to ${size(value, [base])}.<//>
    <${Bars} isSigned label="Reasons" bars=${bars} />`;
}

function Members({ members, probabilities, task: kind, label = probabilities && largestFirst(probabilities)[0][0] }) {
  const entries = Object.entries(members);
  return html`<${Folded} title="What each base model said">
    ${kind === "regression"
      ? html`<${Table} label="Base models" headings=${["Base model", "Answer"]} rows=${entries.map(([name, own]) => [name, amount(own.value, entries.map(([, other]) => other.value))])} />`
      : html`<${Note}>The probability of “${label}”.<//><${Bars} isFaint label="Base models" most=${1} bars=${asShares(entries.map(([name, own]) => [name, own[label]]))} />`}
  <//>`;
}

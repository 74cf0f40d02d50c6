// The rule by which a model of two classes says the positive one.
import { html } from "../html.js";
import { amount } from "../numbers.js";
import { LABELS } from "../words.js";
import { Input, Select } from "./controls.js";

const COSTS = ["false_positive_cost", "false_negative_cost"];
const RULES = {
  "": ["The likelier class", []],
  min_recall: ["Reach a least recall", ["min_recall"]],
  min_precision: ["Keep a least precision", ["min_precision"]],
  top_share: ["Flag the likeliest rows", ["top_share"]],
  costs: ["Lowest cost", COSTS],
  threshold: ["A fixed threshold", ["threshold"]],
};

const scaleOf = (field) => (COSTS.includes(field) ? 1 : 100);
// Scaling by 100 would otherwise turn 0.07 into 7.000000000000001.
const tidy = (value) => Number(value.toPrecision(12));

export function RuleInput({ field, value, ...rest }) {
  const problem = value !== "" && Number(value) <= 0 && field !== "threshold" ? "This must be more than 0." : "";
  return html`<${Input} required label=${LABELS[field]} type="number" step="any" min="0" max=${scaleOf(field) > 1 ? 100 : null}
    hint=${problem} ref=${(node) => void node?.setCustomValidity(problem)} value=${value} ...${rest} />`;
}

export function decisionOf({ get }) {
  const [, fields] = RULES[get("rule")];
  return fields.length ? Object.fromEntries(fields.map((field) => [field, tidy(Number(get(field)) / scaleOf(field))])) : null;
}

// The choices that give a decision again.
export function choicesFor(decision = {}) {
  const [rule] = Object.entries(RULES).find(([, [, fields]]) => fields[0] in decision) ?? [""];
  return { rule, ...Object.fromEntries(Object.entries(decision).map(([field, value]) => [field, String(tidy(value * scaleOf(field)))])) };
}

export const describe = (decision) => Object.entries(decision).map(([field, value]) => `${LABELS[field].replace(", %", "")} ${amount(value * scaleOf(field))}${scaleOf(field) > 1 ? "%" : ""}`).join(", ");

export function DecisionFields({ choices: { bind, get } }) {
  return html`<${Select} label=${LABELS.decision} options=${Object.entries(RULES).map(([rule, [text]]) => [rule, text])} hint="When to predict the class of interest." ...${bind("rule")} />
    ${RULES[get("rule")][1].map((field) => html`<${RuleInput} key=${field} field=${field} ...${bind(field)} />`)}`;
}

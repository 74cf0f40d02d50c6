// Choosing a recipe: a preset, base models of one's own, or JSON.
import { html } from "../html.js";
import { resource } from "../store.js";
import { LABELS, plain, PRESETS } from "../words.js";
import { Checklist, Input, Select } from "./controls.js";

export const OWN_RECIPES = { own: "My own base models", json: "My own, as JSON" };
const USUAL_MEMBERS = ["lightgbm", "random_forest"];
const EXAMPLE = '{"members": [{"algorithm": "lightgbm", "params": {"num_leaves": 15}}, {"algorithm": "knn"}]}';

export const algorithms = () => resource("algorithms");
export const presetName = (preset) => PRESETS[preset] ?? plain(preset);

function suited(role, task) {
  const all = algorithms().data?.items ?? [];
  return all.filter((each) => each.roles.includes(role) && (!task || each.tasks.includes(task))).map(({ name }) => name);
}

export function recipeOf(method, { get }) {
  if (method === "json") {
    try {
      return JSON.parse(get("json"));
    } catch (error) {
      throw new Error(`The recipe is not valid JSON: ${error.message}.`);
    }
  }
  if (method !== "own") return { preset: method };
  if (!get("members", USUAL_MEMBERS).length) throw new Error(`Tick at least one of “${LABELS.members}”.`);
  const members = get("members", USUAL_MEMBERS).toSorted().map((algorithm) => ({ algorithm }));
  return { members, ...(get("combiner") && { combiner: { algorithm: get("combiner") } }) };
}

// The choices that give a recipe again.
export function choicesFor({ preset, ...rest }) {
  return Object.keys(rest).length ? { method: "json", json: JSON.stringify({ preset, ...rest }) } : { method: preset ?? "auto" };
}

export function describe({ preset, members, combiner }) {
  const own = members && `${members.map((member) => member.name ?? member.algorithm).join(", ")}${combiner ? `, combined by ${combiner.algorithm}` : ""}`;
  return own ?? presetName(preset ?? "auto");
}

// Whatever is chosen stays on offer, also if it does not suit the task, so that no choice is hidden.
export function OwnRecipe({ method, choices: { bind }, task }) {
  if (method === "json") {
    return html`<div class="fields"><${Input} long required rows="4" label="Recipe" hint="Such as ${EXAMPLE}. Recipes lists the algorithms and their parameters." ...${bind("json")} /></div>`;
  }
  if (method !== "own") return null;
  const [members, combiner] = [bind("members", USUAL_MEMBERS), bind("combiner")];
  const options = (role, chosen) => [...new Set([...suited(role, task), ...chosen])].filter(Boolean).sort().map((name) => [name, name]);
  return html`<${Checklist} label=${LABELS.members} options=${options("member", members.value)} ...${members} />
    <div class="fields roomy"><${Select} label=${LABELS.combiner} options=${[["", "The usual"], ...options("combiner", [combiner.value])]} ...${combiner} /></div>`;
}

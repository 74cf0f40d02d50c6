// Versions as the screens list them.
import { address } from "../api.js";
import { list } from "../store.js";

export const versionsOf = (name, edition) => list(address("models", { name }), { pages: Infinity, edition });

const hasAlias = (model) => model.aliases.length > 0;
const isInProduction = (model) => model.aliases.includes("production");

// The order within each group is kept, and the service lists the newest first.
export const aliasesFirst = (models) => models.toSorted((a, b) => isInProduction(b) - isInProduction(a) || hasAlias(b) - hasAlias(a));

export const newestOf = (versions) => versions.reduce((a, b) => (a.version > b.version ? a : b));

export function matches(model, search) {
  const text = [model.id, model.target, model.description, ...model.aliases].join(" ").toLowerCase();
  return search.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

// Versions and aliases, and what changes for the programs that ask for them.
import { address, call } from "../api.js";
import { percent } from "../numbers.js";
import { list, pagesOf, regularly, resource } from "../store.js";
import { inQuotes } from "../words.js";
import { isFound } from "./controls.js";

const MOST_NAMED = 5;

export const versionsOf = (name, edition) => list(address("models", { name }), { isWhole: true, edition, every: regularly });
export const aliasesOf = (name) => resource(`models/${name}/aliases`, { every: regularly });
export const challengedBy = (model) => aliasesOf(model.name).data?.items.find(({ challenger }) => challenger?.version === model.version);

// A question is put on what the service has at that moment, and not on what the screen last saw.
export const versionsNow = async (name) => (await pagesOf(address("models", { name }), Infinity)).items;
export const aliasesNow = async (name) => (await call("GET", `models/${name}/aliases`)).items;

const hasAlias = (model) => model.aliases.length > 0;
const isInProduction = (model) => model.aliases.includes("production");

// The order within each group is kept, and the service lists the newest first.
export const aliasesFirst = (models) => models.toSorted((a, b) => isInProduction(b) - isInProduction(a) || hasAlias(b) - hasAlias(a));

export const newestOf = (versions) => versions.reduce((a, b) => (a.version > b.version ? a : b));

export const matches = (model, search) => isFound(search, [model.id, model.target, model.description, ...model.aliases]);

export const succession = (newest) => `No alias moves. But the plain name “${newest.name}” always means the newest version, so programs that use it will get the new one in place of ${newest.id}.`;

// Says what a new version of `name` would take the place of, if anything.
export function successionOf(name) {
  const [newest] = resource(address("models", { name, limit: 1 }), { every: regularly }).data?.items ?? [];
  return newest && succession(newest);
}

const some = (names) => inQuotes(names, MOST_NAMED);
const kindsOf = (model) => new Map(model.columns.filter((column) => column.kind !== "ignored").map((column) => [column.name, column]));

// What could break a program that has been asking `old`, if it gets `next` instead.
export function risksOf(old, next) {
  if (!old || !next) return [];
  const [before, after] = [kindsOf(old), kindsOf(next)];
  const added = [...after.values()].filter(({ name, reading }) => !before.has(name) && !reading?.is_key).map(({ name }) => name);
  const retyped = [...after.values()].filter(({ name, kind }) => before.has(name) && before.get(name).kind !== kind).map(({ name }) => name);
  const answers = (model) => (model.classes ? some(model.classes) : model.targets ? "several targets" : model.forecasting ? `a forecast of ${model.forecasting.horizon} steps` : "a number");
  return [
    old.target !== next.target && `${next.id} predicts “${next.target}”, and ${old.id} predicts “${old.target}”.`,
    (JSON.stringify(old.classes) !== JSON.stringify(next.classes) || answers(old) !== answers(next)) && `${next.id} answers with ${answers(next)}, and ${old.id} with ${answers(old)}.`,
    added.length > 0 && `${next.id} needs columns that ${old.id} does not use: ${some(added)}.`,
    retyped.length > 0 && `${next.id} reads ${some(retyped)} as another kind of column.`,
  ].filter(Boolean);
}

export function servedNow({ name, alias, version, challenger }) {
  const shared = challenger?.share ? `, and ${name}:${challenger.version} for ${percent(challenger.share)} of the rows` : "";
  return `Programs that ask for ${name}@${alias} get ${name}:${version} at present${shared}.`;
}

// The question before `alias` moves to the version `to`. `found` is how the alias stands, if it exists.
export function moveQuestion({ title, name, alias, found, to, versions }) {
  const [old, next] = [found?.version, to].map((version) => versions.find((model) => model.version === version));
  const rival = found?.challenger?.version;
  return {
    title,
    lines: [
      found
        ? `${servedNow(found)} After this they get ${name}:${to}.`
        : `There is no ${name}@${alias} yet. Programs that ask for it will get ${name}:${to}.`,
      rival && rival !== to && `The challenge by ${name}:${rival} ends.`,
    ],
    risks: risksOf(old, next),
    revision: found?.revision ?? 0,
  };
}

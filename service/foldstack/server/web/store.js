// All of the page's state. Views are drawn from it after every change, and keep nothing themselves.
//
// Drafts (what the user has chosen) and tasks (what was asked of the service) each have an owner,
// and end with it. The owner is the screen, or the file that a form holds. Drafts survive a reload.
// A resource (what the service has) lives for as long as it is drawn.
import { address, call, Outage } from "./api.js";

const RETRY_MS = 2_000;
const PATIENCE_MS = 30_000;
const REGULAR_MS = 10_000;
const PAGE_ROWS = 50;
const SAVED = "drafts";

const owners = new Map();
const resources = new Map();
let shown = new Map(); // The resources that the last drawing used, each with how to load it.
let place = location.hash;
let visit = 0;
let draw = null;
let isDue = false;

const screenAt = (hash) => `screen ${hash}`;

export function start(drawPage) {
  draw = drawPage;
  for (const [key, drafts] of JSON.parse(sessionStorage.getItem(SAVED)) ?? []) {
    if (key === screenAt(place) || !key.startsWith(screenAt(""))) {
      owners.set(key, { drafts: new Map(drafts.map(([name, chosen]) => [name, new Map(chosen)])), tasks: new Map() });
    }
  }
  addEventListener("hashchange", refresh);
  document.addEventListener("visibilitychange", changed);
  changed();
}

function save() {
  const filled = ({ drafts }) => [...drafts].filter(([, chosen]) => chosen.size).map(([name, chosen]) => [name, [...chosen]]);
  const all = [...owners].map(([key, own]) => [key, filled(own)]).filter(([, drafts]) => drafts.length);
  sessionStorage.setItem(SAVED, JSON.stringify(all));
}

// A task that is still running stays, so that its outcome is seen on the next visit.
function leave() {
  const { drafts, tasks } = stateOf(screenAt(place));
  drafts.clear();
  for (const [name, entry] of tasks) if (!entry.isBusy) tasks.delete(name);
  place = location.hash;
  visit += 1;
}

function changed() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    if (place !== location.hash) leave();
    shown = new Map();
    draw();
    for (const [name, entry] of resources) if (!shown.has(entry)) (halt(entry), resources.delete(name));
    for (const [entry, how] of shown) if (entry.isStale && !(document.hidden && entry.data)) load(entry, how);
    save();
  });
}

function entryOf(map, name, blank) {
  if (!map.has(name)) map.set(name, blank);
  return map.get(name);
}

const stateOf = (key) => entryOf(owners, key, { drafts: new Map(), tasks: new Map() });

// Once an owner has ended, whatever still holds it, such as a late reply, can change nothing that is shown.
export function owner(key) {
  const state = stateOf(key);
  const isAlive = () => owners.get(key) === state;
  return {
    draft: (name) => draftOf(entryOf(state.drafts, name, new Map())),
    task: (name) => taskOf(entryOf(state.tasks, name, { ticket: 0 })),
    end: () => isAlive() && (owners.delete(key), changed()),
    isAlive,
  };
}

// With an address, this is the screen that a link is about to open.
export const screen = (hash = place) => owner(screenAt(hash));
export const draft = (name) => screen().draft(name);
export const task = (name) => screen().task(name);

// Only what the user has set is kept, so a default may change without undoing a choice.
function draftOf(chosen) {
  const get = (field, otherwise = "") => chosen.get(field) ?? otherwise;
  const set = (field, value) => (chosen.set(field, value), changed());
  return {
    get,
    set,
    fill: (values) => Object.entries(values).forEach(([field, value]) => set(field, value)),
    bind: (field, otherwise) => ({ value: get(field, otherwise), set: (value) => set(field, value) }),
  };
}

function taskOf(entry) {
  function settle(outcome) {
    Object.assign(entry, { isBusy: false, result: null, error: null }, outcome);
    changed();
  }

  // Only the latest run counts, and it leads on to `next` only if the user is still where it began.
  async function run(action, next) {
    const [ticket, begun] = [++entry.ticket, visit];
    settle({ isBusy: true });
    const isLatest = () => ticket === entry.ticket;
    const outcome = await (async () => action(isLatest))().then((result) => ({ result }), (error) => ({ error }));
    if (!isLatest()) return;
    settle(outcome);
    if (next && !outcome.error && begun === visit) location.hash = next(outcome.result);
  }

  return { ...entry, run, clear: () => (entry.ticket++, settle({})) };
}

// Has whatever is shown loaded again. The old data stays on the screen meanwhile.
export function refresh() {
  for (const entry of resources.values()) entry.isStale = true;
  changed();
}

// The `every` of what other users and programs can change, such as an alias.
export const regularly = () => REGULAR_MS;

// `every` gives the milliseconds until the next load, if any. A new `edition` is loaded at once, or
// when it has stayed the same for `pause` milliseconds. `isCurrent` says whether that has happened.
export function resource(path, { read, every, edition, pause = 0, patience = PATIENCE_MS } = {}) {
  const entry = entryOf(resources, path, { isStale: true, edition, loaded: null });
  if (entry.edition !== edition) Object.assign(entry, { edition, isStale: true });
  shown.set(entry, { read: read ?? ((signal) => call("GET", path, { patience, signal })), every, pause });
  return { data: entry.data, error: entry.error, isCurrent: entry.loaded === edition };
}

function halt(entry) {
  clearTimeout(entry.timer);
  entry.stop?.abort();
}

async function load(entry, { read, every, pause }) {
  halt(entry);
  const { signal } = (entry.stop = new AbortController());
  entry.isStale = false;
  if (pause && entry.loaded !== null) await new Promise((resolve) => setTimeout(resolve, pause));
  const { edition } = entry;
  const outcome = signal.aborted || (await read(signal).then((data) => ({ data, error: null }), (error) => ({ error })));
  if (signal.aborted) return;
  const isOutage = outcome.error instanceof Outage;
  Object.assign(entry, isOutage ? {} : { data: null, loaded: edition }, outcome);
  const rest = isOutage ? RETRY_MS : entry.data && every?.(entry.data);
  if (rest) entry.timer = setTimeout(() => ((entry.isStale = true), changed()), rest);
  changed();
}

export async function pagesOf(path, pages, signal) {
  const items = [];
  let [cursor, count] = ["", 0];
  for (; cursor !== null && count < pages; count++) {
    const page = await call("GET", address(path, { limit: PAGE_ROWS, cursor }), { patience: PATIENCE_MS, signal });
    items.push(...page.items);
    cursor = page.next_cursor;
  }
  return { items, hasMore: cursor !== null };
}

// A paged list, as far as it has been asked for. `more` is null at its end.
export function list(path, { isWhole, every, edition } = {}) {
  const reach = draft(`list ${path}`);
  const pages = isWhole ? Infinity : reach.get("pages", 1);
  const from = resource(path, { read: (signal) => pagesOf(path, pages, signal), every, edition: `${pages} ${edition}` });
  const more = from.data?.hasMore ? () => reach.set("pages", pages + 1) : null;
  return { ...from, data: from.data && { items: from.data.items, more } };
}

// All of the page's state. Views are drawn from it after every change, and keep nothing themselves.
// It holds drafts (what the user has chosen), resources (what the service has) and tasks (what was asked of it).
import { address, call, Outage } from "./api.js";

const RETRY_MS = 2_000;
const PATIENCE_MS = 30_000;
const PAGE_ROWS = 50;

const drafts = new Map();
const resources = new Map();
const tasks = new Map();
let shown = new Map(); // The resources that the last drawing used, each with how to load it.
let visit = 0;
let draw = null;
let isDue = false;

export function start(drawPage) {
  draw = drawPage;
  addEventListener("hashchange", () => {
    visit += 1;
    refresh();
  });
  document.addEventListener("visibilitychange", changed);
  changed();
}

function changed() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    shown = new Map();
    draw();
    for (const [entry, how] of shown) if (entry.isStale && !(document.hidden && entry.data)) load(entry, how);
  });
}

function entryOf(map, name, blank) {
  if (!map.has(name)) map.set(name, blank);
  return map.get(name);
}

// Only what the user has set is kept, so a default may change without undoing a choice.
export function draft(name) {
  const chosen = entryOf(drafts, name, new Map());
  const get = (field, otherwise = "") => chosen.get(field) ?? otherwise;
  const set = (field, value) => (chosen.set(field, value), changed());
  return {
    get,
    set,
    clear: () => (chosen.clear(), changed()),
    bind: (field, otherwise) => ({ value: get(field, otherwise), set: (value) => set(field, value) }),
  };
}

// Has whatever is shown loaded again. The old data stays on the screen meanwhile.
export function refresh() {
  for (const entry of resources.values()) entry.isStale = true;
  changed();
}

// `every` gives the milliseconds until the next load, if any. A new `edition` is loaded at once.
export function resource(path, { read, every, edition, patience = PATIENCE_MS } = {}) {
  const entry = entryOf(resources, path, { ticket: 0, isStale: true, edition });
  if (entry.edition !== edition) Object.assign(entry, { edition, isStale: true });
  shown.set(entry, { read: read ?? (() => call("GET", path, { patience })), every });
  return { data: entry.data, error: entry.error };
}

async function load(entry, { read, every }) {
  const ticket = ++entry.ticket;
  entry.isStale = false;
  clearTimeout(entry.timer);
  const outcome = await read().then((data) => ({ data, error: null }), (error) => ({ error }));
  if (ticket !== entry.ticket) return;
  const isOutage = outcome.error instanceof Outage;
  Object.assign(entry, isOutage ? {} : { data: null }, outcome);
  const pause = isOutage ? RETRY_MS : entry.data && every?.(entry.data);
  if (pause) entry.timer = setTimeout(() => ((entry.isStale = true), shown.has(entry) && changed()), pause);
  changed();
}

// A paged list, as far as it has been asked for. `more` is null at its end.
export function list(path, { pages: firstPages = 1, every, edition } = {}) {
  const reach = draft(`list ${path}`);
  const pages = reach.get("pages", firstPages);
  async function read() {
    const items = [];
    let [cursor, count] = ["", 0];
    for (; cursor !== null && count < pages; count++) {
      const page = await call("GET", address(path, { limit: PAGE_ROWS, cursor }), { patience: PATIENCE_MS });
      items.push(...page.items);
      cursor = page.next_cursor;
    }
    return { items, more: cursor === null ? null : () => reach.set("pages", count + 1) };
  }
  return resource(path, { read, every, edition: `${pages} ${edition}` });
}

export function task(name) {
  const entry = entryOf(tasks, name, { ticket: 0 });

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
    if (!isLatest()) return null;
    settle(outcome);
    if (next && !outcome.error && begun === visit) location.hash = next(outcome.result);
    return outcome.result;
  }

  return { ...entry, run, clear: () => (entry.ticket++, settle({})) };
}

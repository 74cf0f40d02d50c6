// Calls to the service.
import { askForKey, currentKey } from "./key.js";

const PATIENCE_MS = 120_000;
const PATIENCE_FOR_A_JOB_MS = 20_000;
const PASSING_STATUSES = [429, 502, 503, 504];

// An error that may go away by itself.
export class Outage extends Error {}

function lost() {
  throw new Outage("The service did not answer. Check that it is running, and try again.");
}

const isGiven = (value) => value !== "" && value != null;

export function address(path, query) {
  const given = Object.entries(query).filter(([, value]) => isGiven(value));
  return given.length ? `${path}${path.includes("?") ? "&" : "?"}${new URLSearchParams(given)}` : path;
}

function asForm(fields) {
  const form = new FormData();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat().filter(isGiven)) form.append(name, value);
  }
  return form;
}

// A request has JSON `fields` or a multipart `form`. A form stands for a table, which may take any time.
export async function send(method, path, request = {}) {
  const { fields, form, signal, patience = PATIENCE_MS } = request;
  const key = currentKey();
  const headers = { ...request.headers, ...(key && { authorization: `Bearer ${key}` }), ...(fields && { "content-type": "application/json" }) };
  const stop = new AbortController();
  const timer = !form && patience && setTimeout(() => stop.abort(), patience);
  const body = form ? asForm(form) : JSON.stringify(fields);
  const reply = await fetch(path, { method, headers, body, signal: AbortSignal.any([stop.signal, signal].filter(Boolean)) })
    .catch(lost)
    .finally(() => clearTimeout(timer));
  if (reply.ok) return reply;
  if (reply.status === 401 || (reply.status === 403 && key)) {
    if (key !== currentKey() || (await askForKey(key && reply.status))) return send(method, path, request);
    throw new Error("This service needs an API key. Press “Enter a key” at the top of the page.");
  }
  const { detail = `The service answered with status ${reply.status}.` } = await reply.json().catch(() => ({}));
  throw PASSING_STATUSES.includes(reply.status) ? new Outage(detail) : new Error(detail);
}

export const call = async (...request) => (await send(...request)).json().catch(lost);

// The reply's content, and its headers.
export async function receive(...request) {
  const reply = await send(...request);
  return { blob: await reply.blob().catch(lost), headers: reply.headers };
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), PATIENCE_MS);
}

// Until a request has its answer it keeps its idempotency key, so sending it again starts no second job.
const unanswered = new Map();

export async function startJob(path, request = {}) {
  const sent = JSON.stringify([path, request]);
  if (!unanswered.has(sent)) unanswered.set(sent, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const job = await call("POST", path, { ...request, headers: { "idempotency-key": unanswered.get(sent) }, patience: PATIENCE_FOR_A_JOB_MS });
  unanswered.delete(sent);
  return job;
}

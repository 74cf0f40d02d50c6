// Calls to the service.
import { askForKey, currentKey } from "./key.js";

const PATIENCE_MS = 120_000;
const PATIENCE_FOR_A_JOB_MS = 20_000;
const PASSING_STATUSES = [429, 502, 503, 504];
const KEY_PROBLEMS = { 401: "That key was refused.", 403: "That key may only predict. This page needs a full one." };

// An error that may go away by itself.
export class Outage extends Error {}

function lost() {
  throw new Outage("The service did not answer. Check that it is running, and try again.");
}

export function address(path, query) {
  const given = Object.entries(query).filter(([, value]) => value);
  return given.length ? `${path}${path.includes("?") ? "&" : "?"}${new URLSearchParams(given)}` : path;
}

// A browser refuses to send a file that was saved again, and reports it as a fault of the network.
async function formWith(file, fields = {}) {
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error(`${file.name} has changed or moved since you chose it. Choose it again.`);
  });
  const form = new FormData();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat()) if (value !== "" && value != null) form.append(name, value);
  }
  form.append("file", file);
  return form;
}

// `fields` go as JSON, or beside a `file` as a form. An upload may take any time.
export async function send(method, path, request = {}) {
  const { fields, file, patience = PATIENCE_MS } = request;
  const key = currentKey();
  const headers = { ...request.headers, ...(key && { authorization: `Bearer ${key}` }) };
  if (fields && !file) headers["content-type"] = "application/json";
  const body = file ? await formWith(file, fields) : JSON.stringify(fields);
  const stop = new AbortController();
  const timer = !file && setTimeout(() => stop.abort(), patience);
  const reply = await fetch(path, { method, headers, body, signal: stop.signal })
    .catch(lost)
    .finally(() => clearTimeout(timer));
  if (reply.ok) return reply;
  if (reply.status === 401 || (reply.status === 403 && key)) {
    const hasAnother = key !== currentKey() || (await askForKey(key ? KEY_PROBLEMS[reply.status] : undefined));
    if (hasAnother) return send(method, path, request);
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

export async function startJob(path, fields, file) {
  const request = JSON.stringify([path, fields, file?.name, file?.lastModified]);
  if (!unanswered.has(request)) unanswered.set(request, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const headers = { "idempotency-key": unanswered.get(request) };
  const job = await call("POST", path, { fields, file, headers, patience: PATIENCE_FOR_A_JOB_MS });
  unanswered.delete(request);
  return job;
}

// Whether a version is well.
import { address } from "../api.js";
import { html } from "../html.js";
import { resource } from "../store.js";

const EVERY_MS = 15_000;
const STATUSES = {
  ok: ["good", "Looks well"],
  drifted: ["doubtful", "Its rows have changed"],
  contradicted: ["bad", "Not scoring as expected"],
  waiting: ["", "Too few rows yet"],
  unmonitored: ["", "Not monitored"],
};

export const monitoringOf = (model, since) => resource(address(`models/${model.id}/monitoring`, { since }), { every: () => EVERY_MS });

export function Status({ from: { data, error } }) {
  const [tone, text] = data && !error ? STATUSES[data.status] : ["", error ? "Status unknown" : "Checking…"];
  return html`<span class="status ${tone}">${text}</span>`;
}

export const StatusLink = ({ model }) => html`<a class="bare" href="#/models/${model.id}/monitoring"><${Status} from=${monitoringOf(model)} /></a>`;

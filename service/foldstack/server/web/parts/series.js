// The choices that make a table's rows into series to forecast.
import { html } from "../html.js";
import { whole } from "../numbers.js";
import { GAPS, inQuotes, LABELS } from "../words.js";
import { asOptions, Checklist, Input, Select } from "./controls.js";

const USUAL_HORIZON = "8";
const FREQUENCIES = { "15min": "15 minutes", h: "An hour", D: "A day", B: "A working day", W: "A week", M: "A month", Q: "A quarter", Y: "A year" };
const NOT_FOR_SERIES = { group_column: null, weight_column: null, positive_class: null, decision: null, validation: "auto" };

// The fields of a training request. `free` are the columns that have no other role.
export function seriesRequest({ get }, free) {
  const series_columns = free.filter((name) => get("series_columns", []).includes(name));
  return {
    ...NOT_FOR_SERIES,
    horizon: Number(get("horizon", USUAL_HORIZON)) || Number(USUAL_HORIZON),
    series_columns,
    known_ahead: free.filter((name) => get("known_ahead", []).includes(name) && !series_columns.includes(name)),
    frequency: get("frequency") || null,
    gaps: get("gaps") || null,
  };
}

export function SeriesFields({ form: { source: { choices: { bind } }, request, offered }, children }) {
  const free = offered.time_column.filter((name) => name !== request.time_column);
  const plannable = free.filter((name) => !request.series_columns.includes(name));
  const frequencies = { ...(request.frequency && { [request.frequency]: request.frequency }), ...FREQUENCIES };
  return html`<div class="fields roomy">
      <${Input} required label=${LABELS.horizon} type="number" min="1" max="1000" ...${bind("horizon", USUAL_HORIZON)} />
      ${children}
      <${Select} label=${LABELS.frequency} options=${[["", "Guess"], ...Object.entries(frequencies)]} ...${bind("frequency")} />
      <${Select} label=${LABELS.gaps} options=${[["", "Guess"], ...Object.entries(GAPS)]} ...${bind("gaps")} />
    </div>
    <${Checklist} label=${LABELS.series_columns} options=${asOptions(free)} hint="Such as the shop and the item." ...${bind("series_columns")} value=${request.series_columns} />
    <${Checklist} label=${LABELS.known_ahead} options=${asOptions(plannable)} hint="Such as a planned promotion. The others are used only for the past." ...${bind("known_ahead")} value=${request.known_ahead} />`;
}

export const seriesFacts = (found) => ({
  Series: whole(found.series_count),
  [LABELS.horizon]: found.horizon,
  [LABELS.frequency]: FREQUENCIES[found.frequency] ?? found.frequency,
  Seasons: found.seasons.length ? `${found.seasons.join(" and ")} steps` : "None",
  "Known ahead": found.known_ahead.length ? inQuotes(found.known_ahead) : null,
  "History until": found.last_time,
});

// A forecasting model's series as plots, and its forecasts as a file.
import { receive, save } from "../../api.js";
import { html } from "../../html.js";
import { Checklist, Input, Select, asOptions } from "../../parts/controls.js";
import { FileChooser, fileOf } from "../../parts/files.js";
import { Form } from "../../parts/form.js";
import { Card, Done, Failure, Folded, Loaded, Note, Warnings } from "../../parts/layout.js";
import { draft, resource, task } from "../../store.js";
import { inQuotes, LABELS } from "../../words.js";
import { Framed } from "../reports.js";
import { BYTE_ORDER_MARK } from "./score.js";
import { intervalOf } from "./try.js";

const TYPING_MS = 400;
const ROWS = { each: "Each series and time", totals: "Totals" };

export function Forecast({ model }) {
  const { series_columns: keys, time_column: time, known_ahead: ahead, horizon } = model.forecasting;
  const sources = Object.fromEntries(["history", "future"].map((name) => [name, fileOf(`${name} ${model.id}`, model)]));
  const [chosen, choices, saving] = [draft(`series ${model.id}`), draft(`forecast ${model.id}`), task(`forecast ${model.id}`)];
  const { coverage, control } = intervalOf(model, choices);
  const series = JSON.stringify(Object.fromEntries(keys.filter((key) => chosen.get(key)).map((key) => [key, chosen.get(key)])));
  const files = Object.entries(sources).filter(([, { file }]) => file).map(([name, { file }]) => [`${name}_upload_id`, file.id]);
  const form = { model: model.id, series, coverage, ...Object.fromEntries(files) };
  const read = async (signal) => (await receive("POST", "forecast/file", { form: { ...form, output_format: "html" }, signal })).blob.text();
  const plots = resource(`plots of ${model.id}`, { read, edition: JSON.stringify(form), pause: TYPING_MS });
  const [rows, by] = [choices.bind("rows", "each"), choices.bind("total_by", [time])];

  async function download({ isLatest }) {
    const total_by = rows.value === "totals" ? JSON.stringify(by.value) : null;
    const reply = await receive("POST", "forecast/file", { form: { ...form, total_by } });
    const name = `${model.name}-forecast.csv`;
    if (isLatest()) save(new Blob([BYTE_ORDER_MARK, reply.blob], { type: reply.blob.type }), name);
    return { name, warnings: JSON.parse(reply.headers.get("foldstack-file-warnings")) };
  }

  const valuesOf = (key) => model.columns.find(({ name }) => name === key).categories;
  const chooser = (name, label) => html`<${FileChooser} label=${label} source=${sources[name]} />
    ${sources[name].file && html`<button type="button" class="link" onClick=${sources[name].replace}>Do without this file</button>`}`;
  return html`<${Card} title="Forecast">
      <${Note}>It forecasts ${horizon} steps from the last value of each series.${keys.length > 0 && " To see a particular series, type its name."}<//>
      <div class="fields roomy">
        ${keys.map((key) => html`<${Input} label=${key} placeholder="All" suggestions=${valuesOf(key)} ...${chosen.bind(key)} />`)}
        ${control}
      </div>
      ${ahead.length > 0 && chooser("future", `${LABELS.future}: ${inQuotes(ahead)} at the coming times`)}
      <${Folded} title="From newer rows" isOpen=${Boolean(sources.history.file || plots.error)}>${chooser("history", LABELS.history)}<//>
      <${Form} changes task=${saving} action=${download} button="Download the forecast" doing="Forecasting…">
        <div class="fields roomy"><${Select} label="Rows of the file" options=${Object.entries(ROWS)} ...${rows} /></div>
        ${rows.value === "totals" && html`<${Checklist} label=${LABELS.total_by} options=${asOptions([...keys, time])} hint="Whatever is not ticked is summed over." ...${by} />`}
      <//>
      ${saving.result && html`<${Done}>The forecast is in ${saving.result.name}. When you know what really happened, <a href="#/models/${model.id}/monitoring">add the actuals</a>.<//>
        <${Warnings} list=${saving.result.warnings} />`}
    <//>
    ${plots.error ? html`<${Failure} isQuiet error=${plots.error} />`
      : html`<${Loaded} from=${plots}>${(page) => html`<${Framed} title="Plots" page=${page} fileName="${model.name}-forecast.html" />`}<//>`}`;
}

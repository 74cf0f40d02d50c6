// A new version from this one and new rows.
import { call, Outage, startJob } from "../../api.js";
import { html } from "../../html.js";
import { Input, Select } from "../../parts/controls.js";
import { columnsOf, fileOf, TableChooser } from "../../parts/files.js";
import { Form } from "../../parts/form.js";
import { Card, Note } from "../../parts/layout.js";
import { neededBy } from "../../parts/related.js";
import { successionOf } from "../../parts/versions.js";
import { draft } from "../../store.js";
import { LABELS } from "../../words.js";
import { following } from "../jobs.js";

const ORIGINS = { file: "A file", logged: "Logged rows with outcomes", none: "None, only its own table" };
const DEPTHS = { refit: LABELS.refit, combiner: "Only reweigh its base models (quick)" };

export function Retrain({ model }) {
  const source = fileOf(`retrain ${model.id}`, model);
  const related = neededBy([model], source);
  const origin = draft("retrain").bind("origin", "file");
  const isFromAFile = origin.value === "file";
  const { bind, get, set } = isFromAFile ? source.choices : draft(`retrain ${model.id} ${origin.value}`);

  async function retrain() {
    const config = { from_model: model.id, refit: get("depth", "refit") === "refit", description: get("description") || null };
    if (isFromAFile) return source.finishing(startJob)("train", source.learning(config, related.uploads));
    if (origin.value === "none") return startJob("train", { fields: config });
    // Kept until a job has begun, so that a second try after a lost reply is the same request.
    if (!get("collected")) set("collected", (await call("POST", `models/${model.name}/datasets`)).id);
    return startJob("train", { fields: { ...config, dataset_id: get("collected") } }).catch((error) => {
      if (!(error instanceof Outage)) set("collected", null); // It was refused, perhaps because an erasure has deleted it.
      throw error;
    });
  }

  return html`<${Card} title="Retrain with new rows">
    <${Note}>This makes a new version from the rows of ${model.id} and the new ones together. ${successionOf(model.name)}<//>
    <${Form} task=${source.sending} action=${retrain} next=${following} isWaiting=${isFromAFile && columnsOf(source).isWaiting} button="Retrain" doing="Starting…">
      <div class="fields roomy"><${Select} label="New rows" options=${Object.entries(ORIGINS).filter(([name]) => name !== "logged" || !model.forecasting)} ...${origin} /></div>
      ${isFromAFile && html`<${TableChooser} label="New rows, with their outcomes" source=${source} rank=${related.rank} />${related.controls}`}
      ${(source.file || !isFromAFile) && html`<div class="fields roomy">
        ${!model.forecasting && html`<${Select} label="How" options=${Object.entries(DEPTHS)} ...${bind("depth", "refit")} />`}
        <${Input} label=${LABELS.description} placeholder="Such as: with June" maxlength="2000" ...${bind("description")} />
      </div>`}
    <//>
  <//>`;
}

// A new version from this one and new rows.
import { call, Outage, startJob } from "../../api.js";
import { html } from "../../html.js";
import { Form, Input, Select } from "../../parts/controls.js";
import { chosenFile, FileChooser, ReadingOptions } from "../../parts/files.js";
import { Card, Note } from "../../parts/layout.js";
import { task } from "../../store.js";
import { LABELS } from "../../words.js";
import { toJob } from "../jobs.js";

const ORIGINS = { file: "A file", logged: "Logged rows with outcomes", none: "None, only its own table" };
const DEPTHS = { refit: LABELS.refit, combiner: "Only reweigh its members (quick)" };

export function Retrain({ model }) {
  const source = chosenFile(`retrain ${model.id}`);
  const { bind, get, set } = source.choices;
  const origin = get("origin", "file");

  async function retrain() {
    const config = { from_model: model.id, refit: get("depth", "refit") === "refit", description: get("description") || null };
    if (origin === "none") return startJob("train", config);
    if (origin === "file") {
      const { fields, file } = source.request({ config: JSON.stringify(config) });
      return startJob("train", fields, file);
    }
    // Kept until a job has begun, so that a second try after a lost reply is the same request.
    if (!get("collected")) set("collected", await call("POST", `models/${model.name}/datasets`));
    const job = await startJob("train", { ...config, dataset_id: get("collected").id }).catch((error) => {
      if (!(error instanceof Outage)) set("collected", null); // It was refused, perhaps because an erasure has deleted it.
      throw error;
    });
    set("collected", null);
    return job;
  }

  return html`<${Card} title="Retrain with new rows">
    <${Note}>This makes a new version from the rows of ${model.id} and the new ones together. No alias moves until you put it live.<//>
    <${Form} task=${task(`retrain ${model.id}`)} action=${retrain} next=${toJob} button="Retrain" doing="Starting…">
      <div class="fields roomy">
        <${Select} label="New rows" options=${Object.entries(ORIGINS)} ...${bind("origin", "file")} />
        <${Select} label="How" options=${Object.entries(DEPTHS)} ...${bind("depth", "refit")} />
        <${Input} label="Description" placeholder="Such as: with June" maxlength="2000" ...${bind("description")} />
      </div>
      ${origin === "file" && html`<${FileChooser} label="New rows, with their outcomes" source=${source} /><${ReadingOptions} source=${source} />`}
    <//>
  <//>`;
}

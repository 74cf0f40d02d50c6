// Every change of a name's versions and aliases.
import { address } from "../../api.js";
import { html } from "../../html.js";
import { percent, when } from "../../numbers.js";
import { asOptions, Input, Select } from "../../parts/controls.js";
import { Card, Loaded, More, Note, Table } from "../../parts/layout.js";
import { draft, list } from "../../store.js";

const from = (change) => (change.previous_version ? ` from version ${change.previous_version}` : "");
const SENTENCES = {
  publish: (change) => `Trained version ${change.version}`,
  import: (change) => `Imported version ${change.version}`,
  delete: (change) => `Deleted version ${change.version}`,
  move_alias: (change) => `Moved ${change.alias}${from(change)} to version ${change.version}`,
  challenge: ({ alias, version, challenger, share }) =>
    challenger ? `Version ${challenger} challenges version ${version} on ${alias}, ${share ? `with ${percent(share)} of the rows` : "in the shadow"}` : `Ended the challenge on ${alias}`,
  promote: (change) => `Promoted version ${change.version} on ${change.alias}, in place of version ${change.previous_version}`,
  roll_back: (change) => `Rolled ${change.alias} back${from(change)} to version ${change.version}`,
  delete_alias: (change) => `Removed ${change.alias}${from(change)}`,
};

export function History({ name, versions }) {
  const { bind, get } = draft("history");
  const until = new Date(get("until")).toJSON();
  const row = (change) => [SENTENCES[change.action](change), when(change.at), change.reason && html`<${Note}>${change.reason}<//>`, change.by];
  const listed = ({ items, more }) => items.length
    ? html`<${Table} stacked label="History" headings=${["What", "When", "Why", items.some((change) => change.by) ? "By" : ""]} rows=${items.map(row)} /><${More} more=${more} />`
    : html`<${Note}>Nothing had happened by then. Try a later time.<//>`;
  return html`<${Card} title="Every change, newest first">
    <${Note}>To see what was live at some time, choose an alias and that time, and read the first line.<//>
    <div class="fields roomy">
      <${Select} label="Alias" options=${asOptions(versions.flatMap((model) => model.aliases), "Everything")} ...${bind("alias")} />
      <${Input} label="Up to" type="datetime-local" ...${bind("until")} />
    </div>
    <${Loaded} from=${list(address(`models/${name}/history`, { alias: get("alias"), until }))}>${listed}<//>
  <//>`;
}

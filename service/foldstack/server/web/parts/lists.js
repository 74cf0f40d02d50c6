// A list of the service's that can be searched.
import { html } from "../html.js";
import { draft, list } from "../store.js";
import { isFound, Search } from "./controls.js";
import { Card, Loaded, More, Note, Table } from "./layout.js";

// `textsOf` gives what an item is found by, and `row` its cells. `origin` says how the first item comes about.
export function SearchedList({ path, label, noun, placeholder, headings, row, textsOf, origin }) {
  const search = draft(path).bind("search");
  function listed({ items, more }) {
    if (!items.length) return html`<${Card}><${Note}>There are none yet. ${origin}<//><//>`;
    const found = items.filter((item) => isFound(search.value, textsOf(item)));
    return html`<${Card}>
      <${Search} placeholder=${placeholder} ...${search} />
      ${found.length
        ? html`<${Table} stacked label=${label} headings=${headings} rows=${found.map(row)} keys=${found.map(({ id }) => id)} />`
        : html`<p class="note" role="status">No ${noun} matches. Try fewer words.</p>`}
      <${More} more=${more} />
    <//>`;
  }
  return html`<${Loaded} from=${list(path, { isWhole: Boolean(search.value) })}>${listed}<//>`;
}

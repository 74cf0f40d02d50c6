// A paged list as a table that grows on request. Null if the list is empty.
import { pages } from "./api.js";
import { form, h, table } from "./dom.js";

export async function listing(path, headings, cellsOf) {
  const remaining = pages(path);
  const node = table(headings, []);
  const more = form("Show more", addPage);

  async function addPage() {
    const page = (await remaining.next()).value;
    node.querySelector("tbody").append(...table([], page.items.map(cellsOf)).querySelector("tbody").children);
    more.hidden = page.next_cursor === null;
  }

  await addPage();
  return node.querySelector("td") && h("div", {}, node, more);
}

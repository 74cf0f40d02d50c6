import { send } from "./api.js";
import { card, download, h, note, when } from "./dom.js";
import { listing } from "./listing.js";

export async function reportsView() {
  const list = await listing("reports", ["Made", "Kind", "Summary"], (report) => [
    h("a", { href: `#/reports/${report.id}` }, when(report.created_at)),
    report.kind,
    note(report.summary),
  ]);
  return [h("h1", {}, "Reports"), list ? card("Newest first", list) : note("Training or comparing models makes one.")];
}

export const reportView = async (id) => [await reportCard("Report", id)];

export async function reportCard(title, id) {
  // Fetched rather than linked, since a frame could not send the API key.
  const page = await (await send("GET", `reports/${id}/html`)).text();
  const frame = h("iframe", { title, sandbox: "allow-same-origin", srcdoc: page });
  frame.addEventListener("load", () => {
    const { body } = frame.contentDocument;
    const fit = () => requestAnimationFrame(() => (frame.style.height = `${body.offsetHeight + 2}px`));
    new ResizeObserver(fit).observe(body);
  });
  const save = () => download(new Blob([page], { type: "text/html" }), `report-${id}.html`);
  return card(title, h("button", { class: "quiet", onclick: save }, "Download as one page"), frame);
}

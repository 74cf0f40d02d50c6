// The list of reports, and one of them.
import { receive, save } from "../api.js";
import { html } from "../html.js";
import { Card, Loaded, More, Note, Table } from "../parts/layout.js";
import { list, resource } from "../store.js";
import { plain, prose, when, whole, wordFor } from "../words.js";

export function Reports() {
  const row = (report) => [
    html`<a href="#/reports/${report.id}">${plain(report.kind)} of ${report.model_ids.join(", ") || report.target}</a>`,
    `${report.file_name ? `${report.file_name}, ` : ""}${whole(report.row_count)} rows`,
    when(report.created_at),
    html`<${Note}>${prose(report.summary)}<//>`,
  ];
  const listed = ({ items, more }) => html`<${Card}>
    ${items.length
      ? html`<${Table} stacked label="Reports" headings=${["Report", "On", "Made", "Summary"]} rows=${items.map(row)} />`
      : html`<${Note}>There are none yet. <a href="#/train">Training a model</a> makes one, and so does comparing.<//>`}
    <${More} more=${more} />
  <//>`;
  return html`<div class="heading"><h1>Reports</h1><a class="button" href="#/compare">Compare versions</a></div>
    <${Loaded} from=${list("reports")}>${listed}<//>`;
}

export const Report = ({ item }) => html`<h1>Report</h1><${ReportFrame} id=${item} />`;

function adapt({ target: frame }) {
  const { body } = frame.contentDocument;
  for (const name of body.querySelectorAll("code")) name.replaceWith(wordFor(name.textContent) || name);
  new ResizeObserver(() => requestAnimationFrame(() => (frame.style.height = `${body.offsetHeight + 2}px`))).observe(body);
}

export function ReportFrame({ id }) {
  const path = `reports/${id}/html`;
  // Fetched rather than linked, since a frame could not send the API key.
  const from = resource(path, { read: async () => (await receive("GET", path)).blob.text() });
  const framed = (page) => html`<section class="card report">
    <button class="quiet" onClick=${() => save(new Blob([page], { type: "text/html" }), `report-${id}.html`)}>Download as one page</button>
    <iframe title="Report" sandbox="allow-same-origin" srcdoc=${page} onLoad=${adapt} />
  </section>`;
  return html`<${Loaded} from=${from}>${framed}<//>`;
}

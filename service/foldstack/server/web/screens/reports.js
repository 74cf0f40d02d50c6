// The list of reports, and one of them.
import { receive, save, send } from "../api.js";
import { html } from "../html.js";
import { prose } from "../messages.js";
import { count, when } from "../numbers.js";
import { Form } from "../parts/form.js";
import { Loaded, Note } from "../parts/layout.js";
import { SearchedList } from "../parts/lists.js";
import { resource, task } from "../store.js";
import { plain } from "../words.js";

const titleOf = (report) => `${plain(report.kind)} of ${report.model_ids.join(", ") || report.target}`;
const firstSentence = (text) => text.split(/(?<=\.) /)[0];

function Delete({ report }) {
  const question = () => ({ title: "Delete this report?", lines: [`“${titleOf(report)}”, made ${when(report.created_at)}, cannot be brought back. No model changes.`] });
  return html`<${Form} quiet changes task=${task(`delete ${report.id}`)} button="Delete" question=${question} action=${() => send("DELETE", `reports/${report.id}`)} />`;
}

export function Reports() {
  const row = (report) => [
    html`<a href="#/reports/${report.id}">${titleOf(report)}</a>`,
    html`<${Note}>${report.file_name ? `${report.file_name}, ` : ""}${count(report.row_count, "row")}<//>`,
    when(report.created_at),
    html`<${Note}>${firstSentence(prose(report.summary))}<//>`,
    html`<${Delete} report=${report} />`,
  ];
  const textsOf = (report) => [titleOf(report), report.target, report.file_name, report.summary];
  return html`<div class="heading"><h1>Reports</h1><a class="button" href="#/compare">Compare versions</a></div>
    <${SearchedList} path="reports" label="Reports" noun="report" placeholder="A model, a file or words of the summary"
      headings=${["Report", "On", "Made", "Summary", ""]} row=${row} textsOf=${textsOf}
      origin=${html`<a href="#/train">Training a model</a> makes one, and so does comparing.`} />`;
}

export const Report = ({ item }) => html`<h1>Report</h1><${ReportFrame} id=${item} />`;

function adapt({ target: frame }) {
  const { body } = frame.contentDocument;
  // The report shows the API's names as code, and this page has words of its own for them.
  for (const message of new Set([...body.querySelectorAll("code")].map((name) => name.parentElement))) {
    for (const name of message.querySelectorAll(":scope > code")) name.replaceWith(`\`${name.textContent}\``);
    message.normalize();
    for (const text of message.childNodes) if (text.nodeType === Node.TEXT_NODE && text.data.includes("`")) text.data = `${prose(text.data)} `;
  }
  new ResizeObserver(() => requestAnimationFrame(() => (frame.style.height = `${body.offsetHeight + 2}px`))).observe(body);
}

export const Framed = ({ title, page, fileName }) => html`<section class="card report">
  <button class="quiet" onClick=${() => save(new Blob([page], { type: "text/html" }), fileName)}>Download as one page</button>
  <iframe title=${title} sandbox="allow-same-origin" srcdoc=${page} onLoad=${adapt} />
</section>`;

export const ReportFrame = ({ id }) => html`<${Fetched} title="Report" path="reports/${id}/html" fileName="report-${id}.html" />`;

export function Fetched({ path, ...rest }) {
  // Fetched rather than linked, since a frame could not send the API key.
  const from = resource(path, { read: async (signal) => (await receive("GET", path, { signal })).blob.text() });
  return html`<${Loaded} from=${from}>${(page) => html`<${Framed} page=${page} ...${rest} />`}<//>`;
}

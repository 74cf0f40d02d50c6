// How a version was trained.
import { html } from "../../html.js";
import { prose } from "../../messages.js";
import { count, percent } from "../../numbers.js";
import { Bars } from "../../parts/charts.js";
import { Card, Facts, Folded, ModelLink, Note, Table } from "../../parts/layout.js";
import { settingsOf } from "../../parts/learning.js";
import { presetName } from "../../parts/recipes.js";
import { breakable, capitalised, inQuotes, KINDS, LABELS, plain } from "../../words.js";

const MOST_MEMBERS = 6;
const MOST_NAMED = 8;
const [LINES, CELLS] = [5, 16];

// A sketch of one fold, in which a line is a group and time runs to the right.
function Split({ validation: { time_column: time, group_column: group } }) {
  function roleOf(line, cell) {
    const [isLater, isHeldOut] = [cell >= 0.75 * CELLS, line >= LINES - 2];
    if (time && group) return isLater && isHeldOut ? "tested" : isLater || isHeldOut ? "" : "fitted";
    return (time ? isLater : group ? line === LINES - 1 : (7 * line + 3 * cell * cell + cell) % 5 === 0) ? "tested" : "fitted";
  }
  const cells = Array.from({ length: LINES * CELLS }, (_, at) => html`<i class=${roleOf(Math.floor(at / CELLS), at % CELLS)} />`);
  const tested = [time && "later rows", group && `${time ? "of " : ""}groups that it had not seen`].filter(Boolean).join(" ") || "rows picked at random";
  return html`<figure class="chart">
    <figcaption>It was tested on ${tested}</figcaption>
    <div class="split" role="img" aria-label="A sketch of how the rows were split">${cells}</div>
    <ul class="legend">
      <li><i class="line-0" />Fitted on</li><li><i class="line-1" />Tested on</li>
      ${time && html`<li>“${time}” runs to the right</li>`}${group && html`<li>Each line is one “${group}”</li>`}
    </ul>
  </figure>`;
}

export function Training({ model, fileName }) {
  const { validation, columns, recipe } = model;
  const roles = [validation.time_column, validation.group_column, model.weight_column];
  const leftOut = columns.filter(({ name, kind }) => kind === "ignored" && !roles.includes(name)).map(({ name }) => name);
  const kinds = Map.groupBy(columns.filter(({ kind }) => kind !== "ignored"), ({ kind }) => KINDS[kind] ?? plain(kind));
  const role = (field) => (validation[field] ? `${validation[field]} (${model[field] ? "named" : "found"})` : "None");
  const facts = {
    Table: [fileName, count(model.row_count, "row"), !model.dataset_ids.length && "trained elsewhere and imported"].filter(Boolean).join(", "),
    "Made from": model.from_model && html`<${ModelLink} id=${model.from_model} />`,
    "Time column": role("time_column"),
    "Group column": role("group_column"),
    "Columns used": [...kinds].map(([kind, own]) => `${kind}: ${own.length}`).join(", "),
    "Left out": inQuotes(leftOut, MOST_NAMED) || "None",
    [LABELS.recipe]: recipe.preset ? presetName(recipe.preset) : "Its own recipe",
    ...settingsOf(model),
    [LABELS.description]: model.description,
  };
  const members = model.leaderboard.filter((entry) => entry.weight != null).sort((a, b) => b.weight - a.weight);
  const column = ({ name, kind, reason }) => [breakable(name), kind === "ignored" ? "Left out" : KINDS[kind] ?? plain(kind), reason && html`<${Note}>${capitalised(prose(reason))}.<//>`];
  return html`<${Card} title="How was it trained?">
    <div class="pair">
      <${Facts} facts=${facts} />
      <div>
        <${Split} validation=${validation} />
        <${Note}>${prose(validation.reason)}<//>
        ${members.length > 0 && html`<h3>${members.length > MOST_MEMBERS ? `The ${MOST_MEMBERS} of its ${members.length} base models that count most` : "How much each base model counts"}</h3>
          <${Bars} isFaint label="Base models" bars=${members.slice(0, MOST_MEMBERS).map(({ name, weight }) => [name, weight, percent(Math.round(1000 * weight) / 1000)])} />`}
      </div>
    </div>
    <${Folded} title="Every column"><${Table} tall stacked label="Columns" headings=${["Column", "Used as", "Note"]} rows=${columns.map(column)} /><//>
  <//>`;
}

// Bars and line charts. Their words are HTML, so that they keep their size at any width.
import { html } from "../html.js";
import { breakable } from "../words.js";

const ROUND_STEPS = [1, 2, 2.5, 5, 10];
const MOST_STEPS = 4;
const MOST_DOTS = 40;

// Each of `bars` is a name, a value and its text. With `isSigned`, bars grow both ways from the middle.
export function Bars({ label, bars, most, isSigned, isFaint, mark }) {
  const longest = most ?? (Math.max(...bars.map(([, value]) => Math.abs(value))) || 1);
  function line([name, value, text]) {
    const width = ((isSigned ? 50 : 100) * Math.abs(value)) / longest;
    const left = !isSigned ? 0 : value < 0 ? 50 - width : 50;
    return html`<li>
      <span title=${name}>${breakable(name)}</span>
      <span class="track">
        <i class=${value < 0 ? "down" : ""} style=${{ left: `${left}%`, width: `${width}%` }} />
        ${mark?.name === name && html`<b style=${{ left: `${100 * mark.value}%` }} />`}
      </span>
      <span>${text}</span>
    </li>`;
  }
  return html`<ul class="bars ${isFaint ? "faint" : ""}" aria-label=${label}>${bars.map(line)}</ul>`;
}

// Round values that reach from zero, or below, to the largest of `values`.
export function ticksFor(values) {
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const least = (high - low || 1) / MOST_STEPS;
  const unit = 10 ** Math.floor(Math.log10(least));
  const step = unit * ROUND_STEPS.find((each) => each * unit >= least * (1 - 1e-9));
  const first = Math.floor(low / step);
  const steps = Math.max(1, Math.ceil(high / step - 1e-9) - first);
  return Array.from({ length: steps + 1 }, (_, at) => (first + at) * step);
}

const placeOn = (ticks) => (value) => (100 * (value - ticks[0])) / (ticks.at(-1) - ticks[0] || 1);

// `lines` have a name and points, and a `guide` among them is dashed. `pick` is told the x of a click.
export function Chart({ title, lines, xTicks, xText, xTitle, yText, marker, pick }) {
  const yTicks = ticksFor(lines.flatMap(({ points }) => points.map(([, y]) => y)));
  const [across, up] = [placeOn(xTicks), placeOn(yTicks)];
  const classOf = (line, at) => (line.isGuide ? "guide" : `line-${at}`);
  function draw(line, at) {
    const spots = line.points.map(([x, y]) => `${across(x)} ${100 - up(y)}`);
    const hasDots = !line.isGuide && !pick && spots.length <= MOST_DOTS;
    return spots.length > 0 && html`<g class=${classOf(line, at)}>
      <path d="M${spots.join("L")}" />${hasDots && html`<path class="dots" d="M${spots.join("h0M")}h0" />`}
    </g>`;
  }
  function onPointer(event) {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    if (event.buttons) pick?.(xTicks[0] + ((event.clientX - left) / width) * (xTicks.at(-1) - xTicks[0]));
  }
  return html`<figure class="chart">
    <figcaption>${title}</figcaption>
    <div class="plot" role="img" aria-label=${title}>
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" class=${pick ? "picks" : ""} onPointerDown=${onPointer} onPointerMove=${onPointer}>
        ${yTicks.map((tick) => html`<path class="grid" d="M0 ${100 - up(tick)}H100" />`)}
        ${lines.map(draw)}
        ${marker != null && html`<path class="marker" d="M${across(marker)} 0V100" />`}
      </svg>
      ${yTicks.map((tick) => html`<span class="y" style=${{ bottom: `${up(tick)}%` }}>${yText(tick)}</span>`)}
      ${xTicks.map((tick) => html`<span class="x" style=${{ left: `${across(tick)}%`, translate: `${-across(tick)}%` }}>${xText(tick)}</span>`)}
    </div>
    ${xTitle && html`<p class="axis">${xTitle}</p>`}
    <ul class="legend">${lines.map((line, at) => line.name && html`<li><i class=${classOf(line, at)} />${line.name}</li>`)}</ul>
  </figure>`;
}

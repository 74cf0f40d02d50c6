// Bars, ranges and line charts. Their words are HTML, so that they keep their size at any width.
import { html } from "../html.js";
import { breakable } from "../words.js";

const ROUND_STEPS = [1, 2, 2.5, 5, 10];
const MOST_STEPS = 4;
const MOST_DOTS = 40;
const DAY_MS = 86_400_000;

// Each of `bars` is a name, a value, its text and perhaps a class. With `isSigned`, bars grow both ways from the middle.
export function Bars({ label, bars, most, isSigned, isFaint, mark }) {
  const longest = most ?? (Math.max(...bars.map(([, value]) => Math.abs(value))) || 1);
  function line([name, value, text, look = value < 0 ? "down" : ""]) {
    const width = ((isSigned ? 50 : 100) * Math.abs(value)) / longest;
    const left = !isSigned ? 0 : value < 0 ? 50 - width : 50;
    return html`<li>
      <span title=${name}>${breakable(name)}</span>
      <span class="track">
        <i class=${look} style=${{ left: `${left}%`, width: `${width}%` }} />
        ${mark?.name === name && html`<b style=${{ left: `${100 * mark.value}%` }} />`}
      </span>
      <span>${text}</span>
    </li>`;
  }
  return html`<ul class="bars ${isFaint ? "faint" : ""}" aria-label=${label}>${bars.map(line)}</ul>`;
}

const placeOn = (ends) => (value) => (100 * (value - ends[0])) / (ends.at(-1) - ends[0] || 1);

// Each of `ranges` has a `name`, a `value` with its `text`, and perhaps a `low` and a `high`. `mark` is a value to hold them against.
export function Ranges({ label, ranges, mark }) {
  const all = [mark?.value, ...ranges.flatMap(({ value, low, high }) => [value, low, high])].filter(Number.isFinite);
  const [least, most] = [Math.min(...all), Math.max(...all)];
  const margin = (most - least || 1) / 20;
  const across = placeOn([least - margin, most + margin]);
  const line = ({ name, value, low, high, text }) => html`<li>
    <span>${name}</span><span>${text}</span>
    <span class="track">
      ${low != null && html`<i style=${{ left: `${across(low)}%`, width: `${across(high) - across(low)}%` }} />`}
      <em style=${{ left: `${across(value)}%` }} />
      ${mark && html`<b style=${{ left: `${across(mark.value)}%` }} />`}
    </span>
  </li>`;
  return html`<ul class="ranges" aria-label=${label}>${ranges.map(line)}</ul>
    ${mark && html`<ul class="legend key"><li><b />${mark.name}</li></ul>`}`;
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

// The x axis of a chart over `times`, which are in order. It is in UTC, as dates that come without a zone are.
export function timeAxis(times) {
  const [first, last] = [times[0], times.at(-1)];
  const days = (last - first) / DAY_MS;
  const format = days > 85 ? { year: "numeric", month: "short" } : days > 3 ? { month: "short", day: "numeric" } : { month: "short", day: "numeric", hour: "numeric" };
  const middle = times.reduce((a, b) => (Math.abs(2 * b - first - last) < Math.abs(2 * a - first - last) ? b : a));
  const hasRoom = days > 3 && Math.abs(placeOn([first, last])(middle) - 50) < 15;
  const margin = (last - first || DAY_MS) / 30;
  return {
    xEnds: [first - margin, last + margin],
    xTicks: [...new Set([first, ...(hasRoom ? [middle] : []), last])],
    xText: (time) => new Date(time).toLocaleString([], { ...format, timeZone: "UTC" }),
  };
}

// `lines` have a name and points, and a `guide` among them is dashed.
// `flags` has a name and the `xs` to tint. `pick` is told the x of a click.
export function Chart({ title, lines, xTicks, xEnds = xTicks, xText, xTitle, yText, marker, flags, pick }) {
  const yTicks = ticksFor(lines.flatMap(({ points }) => points.map(([, y]) => y)));
  const [across, up] = [placeOn(xEnds), placeOn(yTicks)];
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
    if (event.buttons) pick?.(xEnds[0] + ((event.clientX - left) / width) * (xEnds.at(-1) - xEnds[0]));
  }
  const named = lines.map((line, at) => line.name && line.points.length > 0 && html`<li><i class=${classOf(line, at)} />${line.name}</li>`);
  return html`<figure class="chart">
    <figcaption>${title}</figcaption>
    <div class="plot" role="img" aria-label=${title}>
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" class=${pick ? "picks" : ""} onPointerDown=${onPointer} onPointerMove=${onPointer}>
        ${flags?.xs.map((x) => html`<path class="flag" d="M${across(x)} 0V100" />`)}
        ${yTicks.map((tick) => html`<path class="grid" d="M0 ${100 - up(tick)}H100" />`)}
        ${lines.map(draw)}
        ${marker != null && html`<path class="marker" d="M${across(marker)} 0V100" />`}
      </svg>
      ${yTicks.map((tick) => html`<span class="y" style=${{ bottom: `${up(tick)}%` }}>${yText(tick)}</span>`)}
      ${xTicks.map((tick) => html`<span class="x" style=${{ left: `${across(tick)}%`, translate: `${-across(tick)}%` }}>${xText(tick)}</span>`)}
    </div>
    ${xTitle && html`<p class="axis">${xTitle}</p>`}
    <ul class="legend">${named}${flags?.xs.length > 0 && html`<li><i class="flag" />${flags.name}</li>`}</ul>
  </figure>`;
}

// Numbers and times as the page writes them. A number gets enough digits to tell it from those `among` which it stands.

const SIGNIFICANT_DIGITS = 4;
const MOST_DECIMALS = 12;
const MOST_DECIMALS_OF_A_PERCENTAGE = 6;
const ROUNDING_NOISE = 1e-11;

const decimalsFor = (size, digits) => (size ? digits - 1 - Math.floor(Math.log10(Math.abs(size))) : 0);

function decimalsToTell(values) {
  const sorted = values.filter(Number.isFinite).toSorted((a, b) => a - b);
  const gaps = sorted.slice(1).map((value, at) => value - sorted[at]).filter((gap, at) => gap > ROUNDING_NOISE * Math.abs(sorted[at]));
  return Math.max(0, ...gaps.map((gap) => decimalsFor(gap, 1)));
}

export function amount(value, among = []) {
  const decimals = Math.max(decimalsFor(value, SIGNIFICANT_DIGITS), decimalsToTell([value, ...among]));
  return value.toLocaleString([], { maximumFractionDigits: Math.min(decimals, MOST_DECIMALS) });
}

export function percent(share, among = []) {
  const own = decimalsFor(100 * Math.min(Math.abs(share), Math.abs(1 - share)), 2);
  const decimals = Math.max(1, own, decimalsToTell([share, ...among].map((each) => (each == null ? NaN : 100 * each))));
  return share.toLocaleString([], { style: "percent", minimumFractionDigits: 1, maximumFractionDigits: Math.min(decimals, MOST_DECIMALS_OF_A_PERCENTAGE) });
}

export const roundPercent = (share) => share.toLocaleString([], { style: "percent", maximumSignificantDigits: 3 });
export const whole = (value) => value.toLocaleString([], { maximumFractionDigits: 0 });
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

// The reading options, for every form that takes a file.
import { field, h } from "./dom.js";

const OPTIONS = {
  header_row: "line number, 0 for none",
  delimiter: ", or ; or tab",
  decimal: ". or ,",
  thousands: ", or . or '",
  date_order: "dmy, mdy or ymd",
  encoding: "such as cp1252",
  sheet: "its name",
  missing_values: "such as -999",
};

export function readingOptions() {
  const inputs = Object.entries(OPTIONS).map(([name, placeholder]) => h("input", { name, placeholder }));
  return {
    fields: h("div", { class: "fields" }, inputs.map((input) => field(input.name, input))),
    values: () => Object.fromEntries(inputs.map((input) => [input.name, input.value])),
  };
}

export function fileChooser(label) {
  const input = h("input", { type: "file", required: true });
  const options = readingOptions();
  return {
    controls: [field(label, input), h("details", {}, h("summary", {}, "Reading options"), options.fields)],
    file: () => input.files[0],
    options: options.values,
  };
}

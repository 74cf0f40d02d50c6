// Building the page. Strings only ever become text nodes, so users' text cannot become markup.

export function h(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return node;
}

export const note = (...text) => h("p", { class: "note" }, text);
export const chip = (text) => h("span", { class: "chip" }, text);
export const field = (label, ...control) => h("label", {}, label, control);
export const card = (title, ...body) => h("section", { class: "card" }, h("h2", {}, title), body);
export const percent = (share) => (share == null ? "–" : `${(100 * share).toFixed(1)}%`);
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function select(options, chosen, attributes = {}) {
  const items = options.map((value) => h("option", { value, selected: value === chosen }, value));
  return h("select", attributes, items);
}

export function table(headings, rows) {
  const head = h("tr", {}, headings.map((text) => h("th", { scope: "col" }, text)));
  const body = rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell))));
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

// The service's messages set the names of options in backticks.
export const prose = (message) => message.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));

export function warnings(list) {
  return list.length > 0 && h("ul", { class: "warnings" }, list.map((each) => h("li", {}, prose(each.message))));
}

export const failure = (error) => h("p", { class: "error", role: "alert" }, prose(error.message));

// A form that is busy while its action runs, and shows the action's error in place.
export function form(button, action, ...controls) {
  const outcome = h("div");
  const node = h("form", {}, controls, h("button", {}, button), outcome);
  node.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (node.ariaBusy === "true") return;
    node.ariaBusy = "true";
    outcome.replaceChildren();
    try {
      outcome.append((await action()) ?? "");
    } catch (error) {
      outcome.append(failure(error));
    }
    node.ariaBusy = "false";
  });
  return node;
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Templates whose values only ever become text or attributes, so users' text cannot become markup.
import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";

export const html = htm.bind(h);

// The service's messages, in the page's own terms.
//
// A message gives its cause first, and then each remedy in a sentence of its own, with the names of
// fields, settings and routes in backticks. Here a name becomes the label of its control, and a
// remedy that the page has no control for is left out.
import { GAPS, headingOf, KINDS, LABELS, plain, PRESETS, TASKS, VALIDATIONS } from "./words.js";

const WORDS = new Map(Object.entries({ ...GAPS, ...KINDS, ...VALIDATIONS, ...PRESETS, ...TASKS, ...LABELS, ignore: "Use as: Leave out" }));
const FOR_THE_OPERATOR = "Whoever runs the service can change its settings.";

// Users' own text stands in Python's quotes, and nothing in it counts as a name or as a sentence's end.
const QUOTED = /(?<![\p{L}\d])(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?![\p{L}\d])/u.source;
const SENTENCE = new RegExp(`(?:${QUOTED}|\`[^\`]*\`|[^])+?(?:[.?](?=\\s+[^\\sa-z])|$)\\s*`, "gu");
const NAME = new RegExp(`${QUOTED}|\`([^\`]+)\`|\\b(FOLDSTACK_\\w+)`, "gu");

const labelOf = (name) => WORDS.get(name) ?? headingOf(name);
const isASetting = (name) => name.startsWith("FOLDSTACK_");

function restated(sentence, at) {
  const names = [...sentence.matchAll(NAME)].map(([, field, setting]) => field ?? setting).filter(Boolean);
  if (at > 0 && !names.every(labelOf)) return names.some(isASetting) ? `${FOR_THE_OPERATOR} ` : "";
  return sentence.replace(NAME, (all, field, setting) => {
    const name = field ?? setting;
    return !name ? all : isASetting(name) ? "a setting of the service" : `“${labelOf(name) ?? plain(name)}”`;
  });
}

export const prose = (message) => [...new Set((message.match(SENTENCE) ?? []).map(restated))].join("").trimEnd();

// An error or a warning, with its explanation.

import { h } from "../lib/dom.js";
import { moment } from "../lib/format.js";

/** goTo, if given, moves to the problem's place in the job's text. */
export function problem(p, { title = p.warning ? "Warning" : "Error", goTo, key } = {}) {
  const place = `Line ${p.line}${p.column ? `, column ${p.column}` : ""}`;
  const explain = (term, text) => text && [h("dt", term), h("dd", withCode(text))];
  return h("div.notice.problem", { key, class: p.warning ? "warn" : "bad" },
    h("div.heading",
      h("strong", title),
      p.code && h("code", p.code),
      p.line > 0 && (goTo ? h("button.link", { type: "button", onclick: () => goTo(p) }, place) : h("span.muted", place)),
      p.at && h("span.muted", moment(p.at))),
    h("p.message", p.message),
    (p.fix || p.meaning || p.remedy) && h("dl", explain("Fix", p.fix), explain("Meaning", p.meaning), explain("In general", p.remedy)));
}

// Explanations put options and commands between backquotes.
const withCode = (text) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? h("code", part) : part));

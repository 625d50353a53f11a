// A text area with line numbers, and marks on the lines that have problems.

import { h } from "../lib/dom.js";

const LEAST_ROWS = 24;

export function code(text, problems, oninput) {
  const count = text.split("\n").length;
  // Errors come last, to lie over the warnings of the same line.
  const marks = problems.filter((p) => p.line > 0 && p.line <= count).sort((a, b) => Boolean(b.warning) - Boolean(a.warning));
  return h("div.code.mono",
    h("div.sheet",
      marks.map((p) => h("div.mark", { class: p.warning ? "warn" : "bad", title: p.message, vars: { "line-number": p.line } })),
      h("pre.gutter", { "aria-hidden": true }, Array.from({ length: count }, (_, i) => i + 1).join("\n")),
      h("textarea", {
        id: "text", "aria-label": "Job file", "aria-invalid": problems.some((p) => !p.warning),
        placeholder: "Paste a job file, open one, or start from an example.",
        wrap: "off", spellcheck: "false", autocapitalize: "off", autocomplete: "off",
        rows: Math.max(LEAST_ROWS, count + 1), value: text, oninput: (event) => oninput(event.target.value),
      })));
}

/** Puts the caret at a problem's place. */
export function goTo({ line, column = 1 }) {
  const area = document.getElementById("text");
  const lines = area.value.split("\n");
  const before = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
  const at = before + [...(lines[line - 1] ?? "")].slice(0, column - 1).join("").length;
  area.setSelectionRange(at, at);
  area.focus({ preventScroll: true });
  const box = area.closest(".code");
  box.scrollTop = line * parseFloat(getComputedStyle(area).lineHeight) - box.clientHeight / 2;
  box.scrollIntoView({ block: "nearest" });
}

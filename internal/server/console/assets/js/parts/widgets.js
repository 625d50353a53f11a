// The small pieces that pages share.

import { h } from "../lib/dom.js";
import { STATES } from "../lib/jobs.js";

export const badge = (tone, text) => h("span.badge", { class: tone }, text);
export const stateBadge = (state) => badge(STATES[state].tone, STATES[state].label);
export const loading = () => h("p.empty", "Loading…");
export const empty = (title, ...advice) => h("div.empty", h("h2", title), h("p", advice));
export const stats = (...items) => h("dl.card.stats", items);
export const stat = (label, value, note, tone) => h("div", h("dt", label), h("dd.figure", { class: tone }, value), h("dd.note", note));

/** A button that is off keeps the focus, which a disabled one would drop. */
export function button(label, onclick, { off = false, ...attributes } = {}) {
  return h("button.button", { type: "button", "aria-disabled": off, onclick: off ? null : onclick, ...attributes }, label);
}

/** A column is { title, cell(row), class }. key(row) tells apart rows that may move. */
export function table(label, columns, rows, key) {
  const line = (row) => h("tr", { key: key?.(row) }, columns.map((c) => h("td", { class: c.class }, c.cell(row))));
  return h("div.scroll", { role: "region", "aria-label": label, tabindex: 0 },
    h("table",
      h("thead", h("tr", columns.map((c) => h("th", { scope: "col", class: c.class }, c.title)))),
      h("tbody", rows.map(line))));
}

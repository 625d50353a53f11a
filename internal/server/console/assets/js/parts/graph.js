// Draws a job's sources, transforms and sinks.

import { h } from "../lib/dom.js";
import { compact, number, plural } from "../lib/format.js";
import { total } from "../lib/jobs.js";
import { BOX, layOut } from "./layout.js";

const MARGIN = 6;
const ICONS = {
  source: "M2 4c0-2.7 12-2.7 12 0S2 6.7 2 4v8c0 2.7 12 2.7 12 0V4M2 8c0 2.7 12 2.7 12 0",
  transform: "M1.5 2.5h13L9.5 8.5v5l-3-1.5V8.5z",
  sink: "M8 1.5v8M4.5 6.5 8 10l3.5-3.5M2 10v4h12v-4",
};

/** Without counts, as for a job that has not been submitted, it shows only the shape. */
export function graph(vertices, counts) {
  const { width, height, boxes, edges } = layOut(vertices);
  const [outerWidth, outerHeight] = [width + 2 * MARGIN, height + 2 * MARGIN];
  return h("div.graph.scroll", { role: "region", "aria-label": "Job graph", tabindex: 0 },
    h("svg", { viewBox: `${-MARGIN} ${-MARGIN} ${outerWidth} ${outerHeight}`, vars: { width: `${outerWidth}px` } },
      edges.map(edge),
      boxes.map((place) => box(place, counts?.filter((c) => c.vertex === place.vertex.name)))));
}

function edge(places) {
  let d = `M${places[0].x + BOX.width} ${places[0].y}`;
  for (let i = 1; i < places.length; i++) {
    const [from, to] = [places[i - 1], places[i]];
    const middle = (from.x + BOX.width + to.x) / 2;
    d += `C${middle} ${from.y} ${middle} ${to.y} ${to.x - 8} ${to.y}`;
    d += to.vertex ? "h6m-5-4 5 4-5 4" : `H${to.x + BOX.width}`;
  }
  return h("path.edge", { d });
}

function box({ vertex, x, y }, counts) {
  const tables = vertex.tables.length === 1 ? vertex.tables[0] : vertex.tables.length ? plural(vertex.tables.length, "table") : "";
  const detail = vertex.deadLetter ? "dead letters" : (vertex.guarantee ?? (vertex.lanes ? plural(vertex.lanes, "lane") : "transform"));
  const rows = counts?.length && vertex.role !== "transform" ? total(counts, "rows") : null;
  const description = [
    `${vertex.name}: ${detail}`,
    vertex.inputs.length && `Reads ${vertex.inputs.join(", ")}`,
    vertex.tables.length && `Tables: ${cut(vertex.tables.join(", "), 400)}`,
    rows !== null && plural(rows, "row"),
  ];
  return h("g.vertex", { role: "img", class: vertex.deadLetter ? "dead-letter" : vertex.role, transform: `translate(${x} ${y - BOX.height / 2})` },
    h("title", description.filter(Boolean).join("\n")),
    h("rect.frame", { ...BOX, rx: 10 }),
    h("rect.tile", { x: 12, y: 18, width: 32, height: 32, rx: 8 }),
    h("path.icon", { d: ICONS[vertex.role], transform: "translate(20 26)" }),
    h("text.plugin", { x: 54, y: 23 }, cut(vertex.plugin, rows === null ? 20 : 14)),
    h("text", { x: 54, y: 40 }, cut(tables, 25)),
    h("text.detail", { x: 54, y: 56 }, cut(detail, 32)),
    rows !== null && h("text.rows", { x: BOX.width - 12, y: 23 }, rows < 10_000 ? number(rows) : compact(rows)));
}

function cut(text, length) {
  const letters = [...text];
  return letters.length > length ? `${letters.slice(0, length - 1).join("")}…` : text;
}

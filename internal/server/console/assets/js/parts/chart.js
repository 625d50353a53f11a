// A chart of samples over time. Places are percentages, so it fits any width unmeasured.

import { h } from "../lib/dom.js";
import { clock } from "../lib/format.js";

const LEAST_SPAN = 30_000;
const TICK_SECONDS = [10, 15, 30, 60, 120, 180, 300, 600, 1800, 3600];

/**
 * A line is { label, field, tone }. The axis reaches at least to `least`. `cursor` is the
 * time of the sample that is pointed at, if any, and onCursor is told when that changes.
 */
export function chart({ title, unit, lines, format, least }, samples, cursor, onCursor) {
  const times = samples.map((s) => Date.parse(s.at));
  const end = times.at(-1);
  const span = Math.max(LEAST_SPAN, end - times[0]);
  const top = roundUp(Math.max(least, ...lines.flatMap((line) => samples.map((s) => s[line.field]))));
  const x = (time) => 100 - ((end - time) / span) * 100;
  const y = (value) => 100 - (value / top) * 100;
  const pointed = times.indexOf(cursor);
  const index = pointed < 0 ? samples.length - 1 : pointed;
  const values = lines.map((line) => format(samples[index][line.field]));

  const onpointermove = (event) => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    const time = end - span * (1 - (event.clientX - left) / width);
    onCursor(times.reduce((a, b) => (Math.abs(b - time) < Math.abs(a - time) ? b : a)));
  };
  const onkeydown = (event) => {
    const to = { ArrowLeft: index - 1, ArrowRight: index + 1, PageDown: index - 30, PageUp: index + 30, Home: 0, End: Infinity }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    onCursor(times[Math.max(0, Math.min(to, times.length - 1))]);
  };
  const leave = () => onCursor(null);
  const trace = (line) => {
    const points = samples.map((s, i) => `${x(times[i]).toFixed(2)} ${y(s[line.field]).toFixed(2)}`).join("L");
    return h("g", { class: line.tone }, h("path.area", { d: `M${x(times[0])} 100L${points}V100z` }), h("path.line", { d: `M${points}` }));
  };

  return h("section.card.chart",
    h("header", h("h2", title), h("span.muted", pointed < 0 ? unit : `at ${clock(cursor)}`)),
    h("div.legend", lines.map((line, i) => h("span", { class: line.tone }, h("strong", values[i]), ` ${line.label}`))),
    h("div.plot", {
      role: "slider", tabindex: 0, "aria-label": `${title} over time`,
      "aria-valuemin": 0, "aria-valuemax": samples.length - 1, "aria-valuenow": index,
      "aria-valuetext": `${clock(times[index])}: ${lines.map((line, i) => `${values[i]} ${line.label}`).join(", ")}`,
      onpointermove, onkeydown, onpointerleave: leave, onblur: leave,
    },
    h("svg", { "aria-hidden": true },
      [0, top / 2, top].map((value) => [
        h("line.grid", { x2: "100%", y1: `${y(value)}%`, y2: `${y(value)}%` }),
        h("text.value", { x: -8, y: `${y(value)}%`, dy: 4 }, format(value)),
      ]),
      ticks(end - span * 0.95, end - span * 0.05).map((time) => h("text.time", { x: `${x(time)}%`, y: "100%", dy: 18 }, clock(time))),
      h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, lines.map(trace)),
      pointed >= 0 && h("line.cursor", { x1: `${x(cursor)}%`, x2: `${x(cursor)}%`, y2: "100%" }),
      lines.map((line) => h("circle", { class: line.tone, r: 3.5, cx: `${x(times[index])}%`, cy: `${y(samples[index][line.field])}%` })))));
}

// The next number whose half is round too.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

function ticks(from, to) {
  const step = 1000 * (TICK_SECONDS.find((seconds) => seconds * 3500 >= to - from) ?? Math.ceil((to - from) / 3500));
  const times = [];
  for (let time = Math.ceil(from / step) * step; time <= to; time += step) times.push(time);
  return times;
}

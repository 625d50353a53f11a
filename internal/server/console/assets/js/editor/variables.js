// The values for a job's ${variables}, as `-i` gives them on the command line.

import { h } from "../lib/dom.js";
import { button } from "../parts/widgets.js";

const SECRET = /pass|secret|token|key|credential/i;

/** rows is a list of { name, value }, and onChange is given the list that replaces it. */
export function variables(rows, onChange) {
  const row = (variable, i) => {
    const field = (part, attributes) => h("input.mono", {
      placeholder: part, "aria-label": `Variable ${i + 1}: ${part}`, spellcheck: "false", autocomplete: "off", value: variable[part],
      oninput: (event) => onChange(rows.with(i, { ...variable, [part]: event.target.value })), ...attributes,
    });
    return h("div.variable",
      field("name"),
      field("value", SECRET.test(variable.name) ? { type: "password", autocomplete: "new-password" } : { type: "text" }),
      button("×", () => onChange(rows.toSpliced(i, 1)), { "aria-label": `Remove variable ${i + 1}` }));
  };
  return h("div.field", { role: "group", "aria-label": "Variables" },
    h("div.heading.spread", h("span", "Variables"), h("button.link", { type: "button", onclick: () => onChange([...rows, { name: "", value: "" }]) }, "Add a variable")),
    rows.map(row),
    !rows.length && h("p.note", "Values for ", h("code", "${name}"), " in the job file."));
}

export const valuesOf = (rows) => Object.fromEntries(rows.filter((v) => v.name.trim()).map((v) => [v.name.trim(), v.value]));

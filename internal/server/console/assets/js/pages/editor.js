// Writes, checks and submits a job.

import { code, goTo } from "../editor/code.js";
import { EXAMPLES, readExample, readFile } from "../editor/files.js";
import { valuesOf, variables } from "../editor/variables.js";
import * as api from "../lib/api.js";
import { announce, h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { confirmed } from "../parts/confirm.js";
import { graph } from "../parts/graph.js";
import { problem } from "../parts/problem.js";
import { button } from "../parts/widgets.js";

const PAUSE = 800; // in typing, after which the text is checked
const FORMATS = { hocon: "HOCON", json: "JSON", sql: "SQL" };
const REPLACE = { question: "Replace what you have written?", consequence: "The text in the editor will be lost.", yes: "Replace it", no: "Keep it" };

// Drafts outlive a visit to another page: one for a new job, and one for each job being
// restored. They may hold secrets, so they are never stored.
const drafts = new Map();
addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some((draft) => draft.unsaved && draft.text)) event.preventDefault();
});

export function editorPage({ show, signal, query }) {
  const restoring = /^\d+$/.exec(query.get("restore"))?.[0];
  const draft = drafts.get(restoring) ?? { text: "", format: "hocon", name: "", variables: [], unsaved: false };
  drafts.set(restoring, draft);
  let verdict, busy, timer;
  let turn = 0; // an answer counts only if nothing was changed or asked since
  signal.addEventListener("abort", () => clearTimeout(timer));

  const submission = () => ({
    text: draft.text, format: draft.format, name: draft.name.trim(), variables: valuesOf(draft.variables),
    ...(restoring && { id: restoring, restore: true }),
  });

  function edit(changes) {
    Object.assign(draft, changes);
    turn++;
    clearTimeout(timer);
    if (draft.text.trim()) timer = setTimeout(() => check(false), PAUSE);
    else verdict = null;
    if (verdict) verdict.outdated = true;
    draw();
  }

  // Sends the draft, and shows the verdict that comes of it.
  async function ask(doing, request, failed) {
    clearTimeout(timer);
    const mine = ++turn;
    busy = doing;
    draw();
    const answer = await request().catch((error) => ({ title: failed, problems: error.problems }));
    if (busy === doing) busy = null;
    if (answer && (mine === turn || doing === "submit")) {
      verdict = answer;
      announce(verdict.title);
    }
    draw();
  }

  function check(connect) {
    if (busy === "submit") return;
    ask(connect ? "connect" : "check", async () => {
      const found = await api.check(submission(), connect);
      const errors = plural(found.problems.filter((p) => !p.warning).length, "error");
      return { ...found, title: found.valid ? `The job is valid${connect ? ", and its connections work" : ""}` : `The job has ${errors}` };
    }, "The job could not be checked");
  }

  function submit() {
    ask("submit", async () => {
      const job = await api.submit(submission());
      draft.unsaved = false;
      if (!signal.aborted) location.hash = `#/jobs/${job.id}`;
    }, "The job was not submitted");
  }

  async function load(read) {
    try {
      const file = await read();
      if (draft.unsaved && draft.text.trim() && !(await confirmed(REPLACE, signal))) return;
      edit({ ...file, unsaved: false });
    } catch (error) {
      turn++;
      verdict = { title: "The file could not be opened", problems: [{ message: error.message }] };
      announce(verdict.title);
      draw();
    }
  }

  function sources() {
    const onFile = ({ target }) => {
      const [file] = target.files;
      if (file) load(() => readFile(file)).then(() => (target.value = ""));
    };
    const onExample = ({ target: { value } }) => value && load(() => readExample(value)).then(draw);
    return h("div.toolbar",
      h("div.actions",
        h("select", { id: "example", "aria-label": "Start from an example", value: "", onchange: onExample },
          h("option", { value: "" }, "Start from an example…"),
          EXAMPLES.map(({ file, title }) => h("option", { value: file }, title))),
        h("label.button", "Open a file", h("input.unseen", { type: "file", onchange: onFile }))),
      h("div.choices", { role: "group", "aria-label": "Format" }, Object.entries(FORMATS).map(([format, label]) =>
        h("button", { type: "button", "aria-pressed": draft.format === format, onclick: () => edit({ format }) }, label))));
  }

  function draw() {
    const title = restoring ? "Restore with a changed file" : "New job";
    const off = !draft.text.trim() || busy === "submit";
    show(title,
      h("header.title",
        h("div", h("h1", title), h("p.muted", restoring
          ? ["Job ", h("a", { href: `#/jobs/${restoring}` }, restoring), " carries on from where it stopped, with the file and variables given here."]
          : "A SeaTunnel job file runs as it is. It is checked as you type.")),
        h("div.actions",
          button("Check", () => check(false), { off }),
          button(busy === "connect" ? "Connecting…" : "Test connections", () => check(true), { off: off || busy === "connect" }),
          button(busy === "submit" ? "Submitting…" : restoring ? "Restore" : "Submit", submit, { off, class: "primary" }))),
      h("div.editor",
        h("section.card", sources(), code(draft.text, verdict?.problems ?? [], (text) => edit({ text, unsaved: true }))),
        h("div.stack",
          h("section.card.stack.padded",
            h("label.field", "Name", h("input", { id: "name", placeholder: restoring ? "The name given before, or job.name" : "job.name from the file", value: draft.name, oninput: (event) => edit({ name: event.target.value }) })),
            variables(draft.variables, (rows) => edit({ variables: rows }))),
          verdict && findings(verdict))),
      verdict?.graph && h("section.card", { class: verdict.outdated && "outdated" }, graph(verdict.graph)));
  }

  draw();
  const example = EXAMPLES.find(({ file }) => file === query.get("example"));
  if (example) load(() => readExample(example.file));
  else edit({});
}

function findings({ title, valid, problems, outdated }) {
  return h("section.stack.verdict", { class: outdated && "outdated" },
    h("h2.notice", { class: valid ? "good" : "bad" }, title),
    [...problems.filter((p) => !p.warning), ...problems.filter((p) => p.warning)].map((p) => problem(p, { goTo })));
}

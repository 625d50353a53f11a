// Savepoint, restore, cancel and discard.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { hasEnded } from "../lib/jobs.js";
import { confirmed } from "../parts/confirm.js";
import { problem } from "../parts/problem.js";
import { button } from "../parts/widgets.js";

const SAVEPOINT = { call: api.savepoint, doing: "Taking savepoint…", failed: "The savepoint failed" };
const RESTORE = { call: api.restore, doing: "Restoring…", failed: "The job was not restored" };
const CANCEL = { call: api.cancel, doing: "Canceling…", failed: "The job was not canceled" };
const DISCARD = { call: api.discard, doing: "Discarding…", failed: "The job was not discarded" };

/** Returns the views of a job's buttons and of their last failure. */
export function actions(id, { signal, draw, refresh }) {
  const underWay = new Set();
  let failure;

  async function run(action) {
    underWay.add(action);
    failure = null;
    draw();
    try {
      await action.call(id);
    } catch (error) {
      // Without an answer, the server may well have done it.
      failure = { title: error.status ? action.failed : "No answer came; watch the job's state", problems: error.problems };
    }
    underWay.delete(action);
    draw();
    refresh();
  }

  async function cancel(job) {
    const question = {
      question: `Cancel “${job.name || id}”?`,
      consequence: "A canceled job cannot carry on from where it is now. Rows that it has committed stay in the target. To stop it and carry on later, take a savepoint instead.",
      yes: "Cancel the job",
      no: "Keep it",
    };
    if (await confirmed(question, signal)) await run(CANCEL);
  }

  async function discard(job) {
    const question = {
      question: `Discard “${job.name || id}”?`,
      consequence: "It can no longer be restored, here or anywhere else. Its staged files and savepoint files are removed. Rows that it has committed stay in the target.",
      yes: "Discard the job",
      no: "Keep it",
    };
    if (await confirmed(question, signal)) await run(DISCARD);
  }

  function control(action, label, { off, onclick = () => run(action), ...attributes }) {
    return button(underWay.has(action) ? action.doing : label, onclick, { off: off || underWay.has(action), ...attributes });
  }

  function buttons(job) {
    if (!hasEnded(job)) {
      return h("div.actions",
        control(SAVEPOINT, "Savepoint and stop", { off: job.state !== "RUNNING" && job.state !== "SCHEDULED" }),
        control(CANCEL, "Cancel", { key: "cancel", class: "danger", off: job.state === "CANCELING", onclick: () => cancel(job) }));
    }
    const unwritten = job.state === "FAILED" && job.failure && job.failure.code === job.savepoint?.failure?.code;
    return h("div.actions",
      job.restorable && control(RESTORE, "Restore", { class: "primary" }),
      job.restorable && h("a.button", { href: `#/new?restore=${id}` }, "Restore with a changed file"),
      unwritten && control(SAVEPOINT, "Retry the savepoint", {}),
      job.restorable && control(DISCARD, "Discard", { key: "discard", class: "danger", onclick: () => discard(job) }));
  }

  const dismiss = () => {
    failure = null;
    draw();
  };
  return {
    buttons,
    failure: () => failure && h("div.failure", { role: "alert" },
      failure.problems.map((p) => problem(p, p.warning ? {} : { title: failure.title })),
      h("button.link", { type: "button", onclick: dismiss }, "Dismiss")),
  };
}

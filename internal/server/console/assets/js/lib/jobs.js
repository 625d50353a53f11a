// What follows from a job's report.

import { duration, secondsBetween } from "./format.js";

export const STATES = {
  PENDING: { label: "Pending", tone: "warn" },
  SCHEDULED: { label: "Starting", tone: "good" },
  RUNNING: { label: "Running", tone: "good" },
  DOING_SAVEPOINT: { label: "Taking savepoint", tone: "saved" },
  CANCELING: { label: "Canceling", tone: "warn" },
  FAILING: { label: "Failing", tone: "bad" },
  FINISHED: { label: "Finished", tone: "done", ended: true },
  FAILED: { label: "Failed", tone: "bad", ended: true },
  CANCELED: { label: "Canceled", tone: "plain", ended: true },
  SAVEPOINT_DONE: { label: "At savepoint", tone: "saved", ended: true },
};

export const hasEnded = (job) => Boolean(STATES[job.state].ended);

/** Adds up one field of the counts that pass a test. */
export const total = (counts, field, test = () => true) => (counts ?? []).filter(test).reduce((sum, c) => sum + c[field], 0);

export const rowsRead = (job, field = "rows") => total(job.counts, field, (c) => c.role === "source");

/** Bad rows in a dead-letter sink do not count as written. */
export function rowsWritten(job, field = "rows") {
  const sinks = new Set(job.graph?.filter((v) => v.role === "sink" && !v.deadLetter).map((v) => v.name));
  return total(job.counts, field, (c) => sinks.has(c.vertex));
}

/** How long the last run took, or has taken so far by the server's clock. */
export function runTime(job) {
  const until = job.ended ?? job.live?.at;
  return job.started && until ? duration(secondsBetween(job.started, until)) : null;
}

/** Such as "Jdbc → Console, LocalFile". */
export function route(job) {
  const plugins = (role) => [...new Set(job.graph?.filter((v) => v.role === role && !v.deadLetter).map((v) => v.plugin))].join(", ");
  return job.graph?.length ? `${plugins("source")} → ${plugins("sink")}` : "";
}

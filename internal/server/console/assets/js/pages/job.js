// One job: how it is doing, and what can be done to it.

import { actions } from "../job/actions.js";
import { details, TABS } from "../job/details.js";
import { LogView } from "../job/log.js";
import { charts, figures, notices } from "../job/summary.js";
import * as api from "../lib/api.js";
import { announce, h } from "../lib/dom.js";
import { moment, plural, sentence } from "../lib/format.js";
import { hasEnded, runTime, STATES } from "../lib/jobs.js";
import { poll } from "../lib/poll.js";
import { graph } from "../parts/graph.js";
import { empty, loading, stateBadge } from "../parts/widgets.js";

export function jobPage({ show, signal }, id, tabName) {
  let tab = TABS.find((t) => t.name === tabName) ?? TABS[0];
  let job, unknown, cursor;
  let samples = [];
  const log = new LogView(id, draw);

  const refresh = poll(signal, async () => {
    const before = job?.state;
    try {
      job = await api.job(id);
      unknown = null;
    } catch (error) {
      if (error.status !== 404 && error.status !== 400) throw error;
      unknown = error;
      return draw();
    }
    if (before && before !== job.state) announce(`Job state: ${STATES[job.state].label}`);
    // The server forgets the samples of a job that has ended; the page keeps those it has.
    if (!hasEnded(job)) samples = await api.samples(id);
    draw();
    if (tab.name === "log") await log.load();
  });
  const controls = actions(id, { signal, draw, refresh });

  function choose(chosen) {
    tab = chosen;
    history.replaceState(null, "", `#/jobs/${id}/${tab.name}`);
    draw();
    refresh();
  }

  function point(time) {
    if (time === cursor) return;
    cursor = time;
    draw();
  }

  function draw() {
    if (unknown) return show("No such job", h("section.card", empty("No such job", `${sentence(unknown.message)}. `, h("a", { href: "#/" }, "See all jobs"))));
    if (!job) return show("Job", loading());
    show(job.name || id,
      h("header.title",
        h("div", h("div.heading", h("h1", job.name || id), stateBadge(job.state)), facts(job)),
        controls.buttons(job)),
      controls.failure(),
      notices(job),
      figures(job),
      job.graph?.length > 0 && h("section.card", graph(job.graph, job.counts)),
      samples.length > 0 && charts(samples, cursor, point),
      details(job, log, tab, choose));
  }

  draw();
}

function facts(job) {
  const time = runTime(job);
  return h("ul.facts",
    h("li.mono", job.id),
    job.mode && h("li", sentence(job.mode.toLowerCase())),
    h("li", plural(job.lanes, "lane")),
    h("li", job.started ? `${job.restored ? "Restored" : "Started"} ${moment(job.started)}` : `Submitted ${moment(job.created)}`),
    time && h("li", `${hasEnded(job) ? "Ran" : "Up"} for ${time}`));
}

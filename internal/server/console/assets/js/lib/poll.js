// Keeps a page up to date, and says so when it cannot.

import { ApiError } from "./api.js";
import { h, render } from "./dom.js";
import { clock } from "./format.js";

const INTERVAL = 1500;
let lastAnswer;

/**
 * Calls load at once and then at intervals, never two at a time, until the signal aborts.
 * It rests while the tab is hidden. The function returned asks for a call without delay.
 */
export function poll(signal, load) {
  let wake, hurried;
  const refresh = () => {
    hurried = true;
    wake?.();
  };
  document.addEventListener("visibilitychange", refresh, { signal });
  signal.addEventListener("abort", () => showTrouble(null));
  (async () => {
    for (let first = true; !signal.aborted; first = false) {
      hurried = false;
      if (first || !document.hidden) {
        const error = await load().then(() => null, (failure) => failure);
        if (!signal.aborted) showTrouble(error);
        if (!error) lastAnswer = new Date();
      }
      if (!hurried) await new Promise((resolve) => setTimeout((wake = resolve), INTERVAL));
    }
  })();
  return refresh;
}

function showTrouble(error) {
  if (error && !(error instanceof ApiError)) reportError(error);
  const age = lastAnswer ? ` What you see is from ${clock(lastAnswer)}.` : "";
  const advice = error?.status === 401 ? "Reload the page to sign in." : "Trying again…";
  document.body.classList.toggle("stale", Boolean(error));
  render(document.getElementById("connection"), error && h("p", h("strong", error.message), `${age} ${advice}`));
}

// Shows the page that the address's fragment names.

import { render } from "./lib/dom.js";
import { editorPage } from "./pages/editor.js";
import { jobPage } from "./pages/job.js";
import { listPage } from "./pages/list.js";
import { startTheme } from "./parts/theme.js";

// A page is a function of { show, signal, query } and of the parts that its pattern
// captures. It draws with show(title, ...content) until the signal says that it was left.
const routes = [
  { pattern: /^\/jobs\/(\d+)(?:\/([a-z-]+))?$/, page: jobPage, section: "nav-jobs" },
  { pattern: /^\/new$/, page: editorPage, section: "nav-new" },
  { pattern: /^/, page: listPage, section: "nav-jobs" },
];

const main = document.querySelector("main");
let visit;

function open() {
  visit?.abort();
  visit = new AbortController();
  const { signal } = visit;
  const [path, query] = location.hash.slice(1).split("?");
  const { pattern, page, section } = routes.find((route) => route.pattern.test(path));
  for (const link of document.querySelectorAll(".bar nav a")) link.ariaCurrent = link.id === section ? "page" : null;
  const show = (title, ...content) => {
    if (signal.aborted) return;
    document.title = `${title} · Culvert`;
    render(main, ...content);
  };
  main.replaceChildren();
  page({ show, signal, query: new URLSearchParams(query) }, ...pattern.exec(path).slice(1));
}

addEventListener("hashchange", () => {
  open();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
startTheme(document.getElementById("theme"));
open();

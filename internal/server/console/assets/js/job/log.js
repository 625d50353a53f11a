// The end of a job's log, followed as it grows.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { empty, loading } from "../parts/widgets.js";

const TAIL_BYTES = 256 * 1024;
const KEPT_LINES = 1000;

export class LogView {
  #id;
  #draw;
  #lines = null; // until the first answer
  #numbered = 0;
  #offset = -TAIL_BYTES;
  #following = true;
  #search = "";

  constructor(id, draw) {
    this.#id = id;
    this.#draw = draw;
  }

  /** Fetches what is new. While the reader has scrolled back, the lines hold still. */
  async load() {
    if (!this.#following) return;
    let part = await api.log(this.#id, this.#offset);
    let skipped = this.#offset < 0 && part.next > TAIL_BYTES;
    if (this.#offset >= 0 && part.next - this.#offset > TAIL_BYTES) {
      // The log grows faster than it is read.
      part = await api.log(this.#id, -TAIL_BYTES);
      skipped = true;
    }
    if (!this.#following) return;
    // After a skip, the first line has lost its beginning.
    const fresh = part.text.split("\n").slice(skipped ? 1 : 0).filter(Boolean).map((text) => ({ text, key: this.#numbered++ }));
    this.#lines = (skipped ? fresh : (this.#lines ?? []).concat(fresh)).slice(-KEPT_LINES);
    this.#offset = part.next;
    this.#show();
  }

  #show() {
    this.#draw();
    const box = document.querySelector(".log");
    if (box && this.#following && getSelection().isCollapsed) box.scrollTop = box.scrollHeight;
  }

  #follow(following) {
    if (following === this.#following) return;
    this.#following = following;
    this.#show();
  }

  view() {
    if (!this.#lines) return loading();
    if (!this.#lines.length) return empty("The log is empty", "Lines appear here as the job writes them.");
    const search = this.#search.toLowerCase();
    const oninput = (event) => {
      this.#search = event.target.value;
      this.#show();
    };
    const onscroll = ({ target }) => this.#follow(target.scrollHeight - target.scrollTop - target.clientHeight < 8);
    const line = ({ text, key }) => h("div", { key, class: toneOf(text) }, text);
    return [
      h("div.toolbar",
        h("input", { type: "search", placeholder: "Filter lines", "aria-label": "Filter lines", value: this.#search, oninput }),
        this.#lines.length === KEPT_LINES && h("span.muted", `The last ${number(KEPT_LINES)} lines. `, h("code", "culvert job logs"), " gives more."),
        h("label.check", h("input", { type: "checkbox", checked: this.#following, onchange: (event) => this.#follow(event.target.checked) }), "Follow")),
      h("div.log.mono", { role: "log", "aria-live": "off", "aria-label": "Log", tabindex: 0, onscroll },
        this.#lines.filter(({ text }) => text.toLowerCase().includes(search)).map(line)),
    ];
  }
}

function toneOf(text) {
  const level = /\b(ERROR|WARN)\b/.exec(text.slice(0, 60))?.[1];
  return { ERROR: "bad", WARN: "warn" }[level];
}

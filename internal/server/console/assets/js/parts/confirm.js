import { h, render } from "../lib/dom.js";
import { button } from "./widgets.js";

/** Asks before something that cannot be undone, and resolves to whether to go on. */
export function confirmed({ question, consequence, yes, no }, signal) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.setAttribute("aria-labelledby", "question");
  dialog.setAttribute("aria-describedby", "consequence");
  render(dialog,
    h("h2", { id: "question" }, question),
    h("p", { id: "consequence" }, consequence),
    h("div.actions",
      button(no, () => dialog.close(), { autofocus: true }),
      button(yes, () => dialog.close("yes"), { class: "danger solid" })));
  dialog.showModal();
  signal.addEventListener("abort", () => dialog.close());
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

// The editor's Try. The page's address names the try, and the server shows it below the form.

import { ask, dialog } from "./asking.js";
import { digest, fail, form, send } from "./draft.js";
import { refresh } from "./live.js";
import { write } from "./talk.js";

document.addEventListener("click", ({ target, detail }) => {
  if (target.id !== "try" || detail > 1 || !form.reportValidity()) return;
  send("try/offer").then(({ dialog }) => ask(dialog), fail);
});

dialog.addEventListener("submit", async (event) => {
  const offer = event.target;
  if (offer.id !== "try-offer") return;
  event.preventDefault();
  if (offer.ariaBusy) return;
  offer.ariaBusy = "true";
  const { like, force, sandbox } = offer.elements;
  try {
    const { run } = await send("try", { like: like.value, force: force?.checked, sandbox: sandbox?.checked });
    const address = new URL(location);
    address.searchParams.set("try", run);
    history.replaceState(null, "", address);
    dialog.close();
    showWhenItArrives(run);
    refresh();
  } catch (error) {
    const fault = offer.querySelector(".fault");
    fault.hidden = false;
    write(fault, error.message);
    offer.ariaBusy = null;
  }
});

/** The mark is on the body, which the page's updates leave alone. */
function markIfEdited() {
  const tried = document.getElementById("tried")?.dataset.digest;
  document.body.toggleAttribute("data-edited-since-try", digest !== undefined && digest !== tried);
}

form.addEventListener("previewed", markIfEdited);

function showWhenItArrives(run) {
  const watcher = new MutationObserver(() => {
    const section = document.querySelector(`#tried:has(a[href$="${run}"])`);
    if (!section) return;
    watcher.disconnect();
    markIfEdited();
    section.scrollIntoView({ block: "nearest" });
  });
  watcher.observe(form.parentNode, { subtree: true, childList: true, attributes: true });
}

// Saving the editor's text, and what a person must decide first.

import { ask, dialog } from "./asking.js";
import { edits, fail, form, send, startOver, update } from "./draft.js";
import { refresh } from "./live.js";
import { goToFirst } from "./notes.js";
import { goTo, tell } from "./talk.js";
import { base, forget, keep, rebase } from "./unsaved.js";

let seen; // the version on disk that the dialog shows
let aboutTheCopy = ""; // that a merge has made, for the message after the save

/** One at a time, so that a second click saves nothing twice. */
async function busily(work) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  await work().catch(explain);
  form.ariaBusy = null;
}

async function save(agreed = "", apply = false) {
  const sent = edits;
  const { dialog, saved, go, message, buttons } = await send("save", { agreed, apply });
  if (dialog) return ask(dialog);
  forget();
  if (sent === edits) return goTo(go, `${message}\n${aboutTheCopy}`.trim(), buttons);
  rebase(saved);
  form.dataset.file = saved.file;
  form.elements.routine.value = saved.name;
  history.replaceState(null, "", `${go}/edit${location.search}`);
  keep();
  refresh();
  tell("Saved, but not what you have typed since.", "waiting");
}

async function merge(winner) {
  const sent = edits;
  const { merged, message } = await send("merge", { base, seen, winner });
  if (sent !== edits) throw new Error("Nothing is merged, as you have typed since.");
  aboutTheCopy = message;
  rebase(merged.theirs);
  startOver(merged.text);
  refresh();
  if (winner === "mine") await save();
  else tell(message);
}

/** A refusal has one place: the dialog about a changed file, a field, or else the toast. */
async function explain(error) {
  const { version } = form.dataset;
  const compared = version && (await send("compare", { base }).catch(() => null));
  seen = compared?.theirs?.version;
  if (seen && seen !== version) return ask(compared.dialog);
  await update();
  if (!goToFirst("error")) fail(error);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  busily(save);
});

// Enter in a row would save a routine that is half written.
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  const isMeant = event.ctrlKey || event.metaKey;
  if (isMeant || event.target.matches("input, select")) event.preventDefault();
  if (isMeant) form.requestSubmit();
});

dialog.addEventListener("click", ({ target }) => {
  const { winner, saves } = target.dataset;
  if (winner || saves) dialog.close();
  if (winner) busily(() => merge(winner));
  if (saves) busily(() => save(target.closest("[data-doubts]").dataset.doubts, saves === "and-apply"));
});

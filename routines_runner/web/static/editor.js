// Saving the editor's text, and what a person must decide or read when they do.

import { ask, dialog } from "./asking.js";
import { edits, form, send, startOver } from "./draft.js";
import { refresh } from "./live.js";
import { goTo, tell } from "./talk.js";

let savedEdits = 0;
let theirs; // the file on disk, as the dialog shows it

async function save() {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const [sent, version] = [edits, form.dataset.version];
  try {
    const saved = await send("save");
    savedEdits = sent;
    if (!saved.dialog && sent === edits) return goTo(saved.go, saved.message);
    form.dataset.version = saved.version;
    form.elements.routine.value = saved.name;
    history.replaceState(null, "", `${saved.go}/edit${location.search}`);
    refresh();
    if (saved.dialog) ask(saved.dialog);
    else tell("Saved, but not what you have typed since.", "waiting");
  } catch (error) {
    const compared = version && (await send("compare").catch(() => null));
    theirs = compared?.theirs;
    if (theirs && theirs.version !== version) ask(compared.dialog);
    else tell(error.message, "failed");
  }
  form.ariaBusy = null;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  save();
});

dialog.addEventListener("click", ({ target }) => {
  if (!target.dataset.keeps) return;
  dialog.close();
  form.dataset.version = theirs.version;
  if (target.dataset.keeps === "mine") return save();
  startOver(theirs.text);
  savedEdits = edits;
});

addEventListener("beforeunload", (event) => edits !== savedEdits && event.preventDefault());

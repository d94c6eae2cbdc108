// The editor's unsaved text, which the browser keeps through a reload or a closed tab.

import { edits, form, startOver, typed } from "./draft.js";
import { file } from "./source.js";

const notice = document.getElementById("restored");
const { routine, project } = form.elements;
const key = () => `draft ${form.dataset.version ? location.pathname : "new"}`;
const served = { text: file.defaultValue, version: form.dataset.version };

export let base = served.text; // the file as it was, which the text is an edit of
let stored = localStorage.getItem(key()); // what this page has put there, or taken over
let isAtRisk = false; // something is typed that the browser does not keep

/** Another tab's draft is not this page's to replace. */
const isFree = () => [null, stored].includes(localStorage.getItem(key()));

/** From here on, the text is an edit of this version of the file. */
export function rebase({ text, version }) {
  base = text;
  form.dataset.version = version;
}

export function keep() {
  const draft = JSON.stringify({ ...typed(), base, version: form.dataset.version, project: project.value });
  isAtRisk = true;
  if (!isFree()) return;
  try {
    localStorage.setItem(key(), draft);
    [stored, isAtRisk] = [draft, false];
  } catch {
    // The storage is full.
  }
}

export function forget() {
  if (isFree()) localStorage.removeItem(key());
  [stored, isAtRisk] = [null, false];
  notice.hidden = true;
}

function restore(draft) {
  rebase({ text: draft.base, version: draft.version });
  routine.value = draft.name;
  const isAsked = new URLSearchParams(location.search).has("project");
  if (!isAsked && [...project.options].some(({ value }) => value === draft.project)) project.value = draft.project;
  startOver(draft.text, draft.changes);
  notice.hidden = false;
}

const isUntouched = () => {
  const hasName = !form.dataset.version && routine.value;
  const rowsWait = form.querySelector(".note .error") && Object.keys(typed().changes).length;
  return file.value === served.text && base === served.text && !hasName && !rowsWait;
};

form.addEventListener("edited", keep);
form.addEventListener("previewed", () => isUntouched() && forget());
notice.querySelector("button").addEventListener("click", () => {
  forget();
  location.reload();
});
addEventListener("beforeunload", (event) => {
  if (isAtRisk || (stored && !isFree())) event.preventDefault();
});

if (stored) restore(JSON.parse(stored));
else if (edits) keep(); // typed before this script had loaded

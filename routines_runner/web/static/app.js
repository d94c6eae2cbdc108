// What the buttons of every page do.

import "./finder.js";
import "./keys.js";
import "./lines.js";
import { refresh } from "./live.js";
import { goTo, post, tell, write } from "./talk.js";
import { forgetTyping } from "./typing.js";

/** A field named `inputs.city` goes into the object `inputs`. A page's own script may add more. */
function fieldsOf(form) {
  const fields = {};
  for (const { name, type, checked, value } of form.elements) {
    const [, outer, inner] = name.match(/^([^.]*)\.?(.*)/);
    const given = type === "checkbox" ? checked : value;
    if (inner) (fields[outer] ??= {})[inner] = given;
    else if (outer) fields[outer] = given;
  }
  form.dispatchEvent(new CustomEvent("sending", { detail: fields, bubbles: true }));
  return fields;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const fault = form.querySelector(".fault");
  try {
    const { message, go, buttons, more } = await post(form.action, fieldsOf(form));
    const next = go ?? form.closest("[data-then]")?.dataset.then;
    forgetTyping(form);
    form.dispatchEvent(new Event("sent"));
    if (fault) fault.hidden = true;
    form.closest("dialog")?.close();
    if (next) return goTo(next, message, buttons, more); // it stays busy until the page is gone
    tell(message, "succeeded", buttons, more);
  } catch (error) {
    if (fault) {
      fault.hidden = false;
      write(fault, error.message);
    } else tell(error.message, "failed", error.buttons);
  }
  form.ariaBusy = null;
  refresh();
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-opens]")) target.nextElementSibling.showModal();
  document.getElementById(target.closest("[data-shows]")?.dataset.shows)?.showModal();
  if (target.matches("[data-closes]")) target.closest("dialog").close();
});
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

// What the buttons of every page do.

import "./lines.js";
import { refresh } from "./live.js";
import { goTo, post, tell, write } from "./talk.js";
import { forgetTyping } from "./typing.js";

function fieldsOf(form) {
  const fields = {};
  for (const { name, type, checked, value } of form.elements) {
    if (name.startsWith("inputs.")) fields.inputs = { ...fields.inputs, [name.slice(7)]: value };
    else if (name) fields[name] = type === "checkbox" ? checked : value;
  }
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
    const { message, go, buttons } = await post(form.action, fieldsOf(form));
    const next = go ?? form.closest("[data-then]")?.dataset.then;
    forgetTyping(form);
    if (fault) fault.hidden = true;
    form.closest("dialog")?.close();
    if (next) return goTo(next, message, buttons); // it stays busy until the page is gone
    tell(message, "succeeded", buttons);
  } catch (error) {
    if (fault) {
      fault.hidden = false;
      write(fault, error.message);
    } else tell(error.message, "failed");
  }
  form.ariaBusy = null;
  refresh();
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-opens]")) target.nextElementSibling.showModal();
  if (target.matches("[data-closes]")) target.closest("dialog").close();
});
document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submits]")) target.form.requestSubmit();
});
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

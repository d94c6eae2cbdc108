// What a person has typed and not sent. It outlasts a reload, or a visit to another page.

const FIELDS = "form[data-remembered] :is(textarea, input:not([type=hidden]))";

const key = (field) => `typed ${field.form.getAttribute("action")} ${field.name}`;
const property = (field) => (field.type === "checkbox" ? "checked" : "value");

/** Whether the person is in the middle of something in this part of the page. */
export const holdsTyping = (element) =>
  Boolean(element.querySelector("dialog[open]")) ||
  [...element.querySelectorAll(FIELDS)].some((field) => field.type !== "checkbox" && field.value);

export function forgetTyping(form) {
  for (const field of form.querySelectorAll(FIELDS)) sessionStorage.removeItem(key(field));
  form.reset();
}

const remember = (field) => sessionStorage.setItem(key(field), JSON.stringify(field[property(field)]));

document.addEventListener("input", ({ target }) => target.matches(FIELDS) && remember(target));

for (const field of document.querySelectorAll(FIELDS)) {
  if (field[property(field)]) remember(field); // typed before this script had loaded
  const typed = JSON.parse(sessionStorage.getItem(key(field)));
  if (!typed || field[property(field)]) continue;
  field[property(field)] = typed;
  field.closest("details")?.setAttribute("open", "");
}

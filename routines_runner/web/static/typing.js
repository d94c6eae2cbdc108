// What a person has typed and not sent. It outlasts a reload, another page and a closed tab.

const FIELDS = "form[data-remembered] :is(textarea, input:not([type=hidden], [data-forgotten]))[name]";

// A form's address changes with each new run. What it is about, which it names here, does not.
const key = (field) => `typed ${field.form.dataset.remembered} ${field.name}`;
const property = (field) => (field.type === "checkbox" ? "checked" : "value");

/** Whether the person is in the middle of something in this part of the page. */
export const holdsTyping = (element) =>
  Boolean(element.querySelector("dialog[open]")) ||
  [...element.querySelectorAll(FIELDS)].some((field) => field.type !== "checkbox" && field.value);

export function forgetTyping(form) {
  for (const field of form.querySelectorAll(FIELDS)) {
    localStorage.removeItem(key(field));
    field[property(field)] = "";
  }
  if (!form.matches("[data-remembered]")) form.reset();
}

function remember(field) {
  const typed = field[property(field)];
  if (typed) localStorage.setItem(key(field), JSON.stringify(typed));
  else localStorage.removeItem(key(field));
}

document.addEventListener("input", ({ target }) => target.matches(FIELDS) && remember(target));

for (const field of document.querySelectorAll(FIELDS)) {
  if (field[property(field)]) remember(field); // typed before this script had loaded
  const typed = JSON.parse(localStorage.getItem(key(field)));
  if (!typed || field[property(field)]) continue;
  field[property(field)] = typed;
  field.closest("details")?.setAttribute("open", "");
}

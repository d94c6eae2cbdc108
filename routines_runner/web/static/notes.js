// What the editor says at its fields: their problems, and their defaults.

const form = document.getElementById("editor");
const verdict = document.getElementById("verdict");

const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const notesOf = (level) => form.querySelectorAll(`.note .${level}`);

export function showNotes(notes) {
  for (const field of form.querySelectorAll("[data-field]")) {
    const note = field.querySelector(".note");
    note.innerHTML = notes[field.dataset.field] ?? ""; // escaped by the server's templates
    field.querySelector("[aria-describedby]").ariaInvalid = note.querySelector(".error") ? "true" : null;
  }
  showVerdict();
}

/** The fields may be out of sight, so a line beside the buttons says how things stand. */
function showVerdict() {
  const errors = notesOf("error").length;
  const warnings = notesOf("warning").length;
  const forecasts = [...form.querySelectorAll(".forecast p")].map((forecast) => forecast.textContent);
  const say = (text, status) => Object.assign(verdict, { textContent: text, className: status });
  if (errors) say(`${counted(errors, "error")} to fix`, "failed");
  else if (warnings) say(counted(warnings, "warning"), "waiting");
  else if (forecasts.length) say(`If you save: ${forecasts.join(" ")}`, "waiting");
  else say(form.querySelector("#preview dd").textContent, "");
}

/** Returns whether there is one. */
export function goToFirst(level) {
  const [note] = notesOf(level);
  note?.closest("[data-field]").querySelector("[aria-describedby]").focus({ preventScroll: true });
  note?.scrollIntoView({ block: "center" });
  return Boolean(note);
}

export function showDefaults(rows, defaults) {
  for (const [key, row] of rows) {
    const words = defaults[key] && `Default: ${defaults[key]}`;
    if (row.options) row.options[0].text = words;
    else row.placeholder = words ?? row.dataset.hint;
  }
}

verdict.addEventListener("click", (event) => {
  if (goToFirst("error") || goToFirst("warning")) event.preventDefault();
});

// The text that is being edited, and its rows. The server applies the rows to the text.
//
// It always applies them to the text as it was last typed in the file, never to its own last
// answer, so that a row that is emptied and filled again leaves no trace.

import { post, tell } from "./talk.js";

export const form = document.getElementById("editor");
const [file, gutter, preview, verdict] = ["file", "gutter", "preview", "verdict"].map((id) => document.getElementById(id));
const rows = new Map([...form.querySelectorAll("[data-key]")].map((row) => [row.dataset.key, row]));
const presets = [...form.querySelectorAll("[data-preset]")];
const MOST_NUMBERED = 5000;

/** What it held when the page came. A select has no `defaultValue`. */
const served = (field) => field.defaultValue ?? (field.querySelector("[selected]") ?? field[0]).value;

let text = file.value;
let changes = {};
let agreed = Object.fromEntries([...rows].map(([key, row]) => [key, served(row)]));
// Since the rows and the file last agreed:
const rowsAhead = new Set();
let fileIsAhead = false;
let crossed = {}; // what a row held before both it and the file were typed in
let emptied = {}; // the text that had a row's key, once the file was typed in without it
let rowsWait = false; // for broken frontmatter to be fixed
let waiting;

export let edits = 0;

/** Until a project is chosen, any one will do for a preview. */
export const projectUrl = () =>
  `/projects/${form.elements.project.value || form.elements.project.options[1].value}`;

export function send(route, more = {}) {
  const [name, version] = [form.elements.routine.value, form.dataset.version || null];
  return post(`${projectUrl()}/${route}`, { name, text, changes, crossed, emptied, version, ...more });
}

export function startOver(withText) {
  rowsAhead.clear();
  [changes, emptied] = [{}, {}];
  file.value = withText;
  typedIn(file);
}

function typedIn(field) {
  const key = field.dataset.key;
  if (key) {
    changes[key] = field.value;
    rowsAhead.add(key);
    if (key !== "prompt") delete crossed[key]; // a key takes the later value; a prompt takes both
    else if (fileIsAhead) crossed.prompt = agreed.prompt;
  } else if (field === file) {
    for (const key in changes) if (!changes[key].trim()) emptied[key] ??= text;
    [text, fileIsAhead] = [file.value, true];
    changes = Object.fromEntries([...rowsAhead].map((key) => [key, changes[key]]));
    const racing = [...rowsAhead].filter((key) => key === "prompt" || !rowsWait);
    crossed = Object.fromEntries(racing.map((key) => [key, agreed[key] ?? ""]));
  }
  edits += 1;
  clearTimeout(waiting);
  waiting = setTimeout(update, 150);
}

async function update() {
  const asked = edits;
  const answer = await send("preview").catch((error) => tell(error.message, "failed"));
  if (!answer || asked !== edits) return; // more was typed meanwhile
  rowsWait = !answer.values;
  if (!rowsWait) agree(answer.text, answer.values);
  preview.innerHTML = answer.html; // escaped by the server's templates
  numberLines(answer.marked_lines);
  showVerdict();
}

/** The preview may be out of sight, so its most important line stands beside the buttons too. */
function showVerdict() {
  const [error, warning, fires] = [".fault", ".banner", "dd"].map((kind) => preview.querySelector(kind));
  verdict.textContent = (error ?? warning ?? fires).textContent;
  verdict.className = error ? "failed" : warning ? "waiting" : "";
}

function agree(whole, values) {
  if (fileIsAhead && rowsAhead.size) [text, changes] = [whole, {}];
  [agreed, crossed, fileIsAhead] = [values, {}, false];
  rowsAhead.clear();
  show(file, whole);
  for (const [key, row] of rows) {
    const value = values[key] ?? "";
    if (!(key in changes) && row.value.trim() !== value.trim()) show(row, value);
  }
  for (const preset of presets) preset.ariaPressed = preset.dataset.preset === values.frequency;
}

/** Only what differs is replaced, so that the caret stays where it is. */
function show(field, value) {
  if (field.options) {
    if (![...field.options].some((option) => option.value === value)) field.add(new Option(value, value));
    field.value = value;
    return;
  }
  const old = field.value;
  if (old === value) return;
  const most = Math.min(old.length, value.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === value[start]) start += 1;
  while (start + end < most && old.at(-end - 1) === value.at(-end - 1)) end += 1;
  field.setRangeText(value.slice(start, value.length - end), start, old.length - end);
}

function numberLines(marked) {
  const count = Math.min(file.value.split("\n").length, MOST_NUMBERED);
  const number = (_, index) =>
    Object.assign(document.createElement("div"), { textContent: index + 1, className: marked[index + 1] ?? "" });
  gutter.replaceChildren(...Array.from({ length: count }, number));
  gutter.scrollTop = file.scrollTop;
}

function selectLine(number) {
  const lines = file.value.split("\n");
  const end = lines.slice(0, number).join("\n").length;
  file.focus();
  file.setSelectionRange(end - lines[number - 1].length, end);
}

function setRow(key, value) {
  rows.get(key).value = value;
  typedIn(rows.get(key));
}

form.addEventListener("input", ({ target }) => {
  typedIn(target);
  const model = rows.get("model");
  const hasStartersModel = !form.dataset.version && model.value === served(model);
  if (target === rows.get("engine") && hasStartersModel) setRow("model", ""); // another has no such model
});
form.addEventListener("click", ({ target }) => {
  if (target.dataset.line) selectLine(Number(target.dataset.line));
  if (target.dataset.preset) setRow("frequency", target.dataset.preset);
});
file.addEventListener("scroll", () => (gutter.scrollTop = file.scrollTop));

// A quick person has typed before this script has loaded.
for (const field of [file, ...rows.values()]) {
  if (field.value !== served(field)) field.dispatchEvent(new Event("input", { bubbles: true }));
}
update();

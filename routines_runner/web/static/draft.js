// The text that is being edited, and its rows. The server applies the rows to the text.
//
// It always applies them to the text as it was last typed in the file, never to its own last
// answer, so that a row that is emptied and filled again leaves no trace.

import { showDefaults, showNotes } from "./notes.js";
import { file, markLines, mirrorLines, selectLine } from "./source.js";
import { post, tell } from "./talk.js";

export const form = document.getElementById("editor");
const preview = document.getElementById("preview");
const rows = new Map([...form.querySelectorAll("[data-key]")].map((row) => [row.dataset.key, row]));
const presets = [...form.querySelectorAll("[data-preset]")];
const ONLY_FOR_AN_AGENT = ["model", "permissions", "budget", "allowed_tools", "prompt"];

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
let failure; // the message that this page last put in the toast

export let edits = 0;
export let digest; // of what the text means, once the server has said

/** Until a project is chosen, any one will do for a preview. */
export const projectUrl = () =>
  `/projects/${form.elements.project.value || form.elements.project.options[1].value}`;

/** All that was typed, which the server makes one text of. */
export const typed = () => ({ name: form.elements.routine.value, text, changes, crossed, emptied });

export function send(route, more = {}) {
  const opened = { version: form.dataset.version || null, file: form.dataset.file };
  return post(`${projectUrl()}/${route}`, { ...typed(), ...opened, ...more });
}

/** Tell of a failure, until the next preview shows that things have moved on. */
export function fail({ message }) {
  tell(message, "failed");
  failure = document.querySelector("#toast p").firstChild;
}

/** The rows' changes are those that are not in the text yet. */
export function startOver(withText, withChanges = {}) {
  rowsAhead.clear();
  [changes, emptied] = [{}, {}];
  file.value = withText;
  typedIn(file);
  for (const [key, value] of Object.entries(withChanges)) setRow(key, value);
  crossed = {};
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
  mirrorLines();
  form.dispatchEvent(new Event("edited"));
  clearTimeout(waiting);
  waiting = setTimeout(update, 150);
}

export async function update() {
  clearTimeout(waiting);
  const asked = edits;
  const answer = await send("preview").catch(fail);
  if (!answer || asked !== edits) return; // more was typed meanwhile
  if (failure?.isConnected) document.getElementById("toast").hidden = true;
  rowsWait = !answer.values;
  if (!rowsWait) agree(answer.text, answer.values);
  digest = answer.digest;
  preview.innerHTML = answer.html; // escaped by the server's templates
  mirrorLines();
  markLines(answer.marked_lines);
  showNotes(answer.notes);
  if (answer.defaults) {
    showDefaults(rows, answer.defaults);
    showRowsThatApply(answer.defaults);
  }
  form.dispatchEvent(new Event("previewed"));
}

/** A command has no use for an agent's rows, nor an agent for a command. None in use is hidden. */
function showRowsThatApply(defaults) {
  const hasCommand = rows.get("command").value || defaults.command;
  const isCommand = Boolean(hasCommand) || rows.get("engine").value === "command";
  const showIf = (applies, key) => {
    const row = rows.get(key);
    row.closest("[data-field]").hidden = !(applies || row.value || row === document.activeElement);
  };
  showIf(isCommand, "command");
  for (const key of ONLY_FOR_AN_AGENT) showIf(!isCommand, key);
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

function setRow(key, value) {
  rows.get(key).value = value;
  typedIn(rows.get(key));
}

/** What a new routine starts with is for its first engine. */
function dropStartersRows(engine) {
  for (const key of engine === "command" ? ONLY_FOR_AN_AGENT : ["model"]) {
    if (rows.get(key).value === served(rows.get(key))) setRow(key, "");
  }
}

form.addEventListener("input", ({ target }) => {
  typedIn(target);
  if (target === rows.get("engine") && !form.dataset.version) dropStartersRows(target.value);
});
form.addEventListener("click", ({ target }) => {
  if (target.dataset.line) selectLine(Number(target.dataset.line));
  if (target.dataset.preset) setRow("frequency", target.dataset.preset);
  if (target.dataset.text) startOver(target.dataset.text);
});

// A quick person has typed before this script has loaded.
for (const field of [file, ...rows.values()]) {
  if (field.value !== served(field)) field.dispatchEvent(new Event("input", { bubbles: true }));
}
mirrorLines();
update();

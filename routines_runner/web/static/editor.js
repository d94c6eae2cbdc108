// The editor. The server applies each row's change to the file's text, and says what it means.

import { goTo, post, tell } from "./talk.js";

const form = document.getElementById("editor");
const [file, gutter, preview] = ["file", "gutter", "preview"].map((id) => document.getElementById(id));
const rows = [...form.querySelectorAll("[data-key]")];
const presets = [...form.querySelectorAll("[data-preset]")];
const MOST_NUMBERED = 5000;
const changes = new Map(); // those that the file's text does not hold yet
let unsaved = false;
let latest = 0;
let waiting;

function send(route) {
  return post(`/projects/${form.elements.project.value}/${route}`, {
    name: form.elements.routine.value,
    text: file.value,
    changes: Object.fromEntries(changes),
    version: form.dataset.version || null,
  });
}

async function update() {
  const mine = latest;
  const answer = await send("preview").catch((error) => tell(error.message, "failed"));
  if (!answer || mine !== latest) return; // more was typed meanwhile
  if (changes.size) file.value = answer.text;
  for (const row of rows) {
    if (!changes.has(row.dataset.key)) show(row, answer.values[row.dataset.key] ?? "");
  }
  changes.clear();
  for (const preset of presets) preset.ariaPressed = preset.dataset.preset === answer.values.frequency;
  preview.innerHTML = answer.html; // escaped by the server's templates
  numberLines(answer.faulty_lines);
}

function show(row, value) {
  if (row.options && ![...row.options].some((option) => option.value === value)) {
    row.add(new Option(value, value));
  }
  if (row.value.trim() !== value.trim()) row.value = value.trimEnd();
}

function numberLines(faulty) {
  const count = Math.min(file.value.split("\n").length, MOST_NUMBERED);
  const number = (_, index) =>
    Object.assign(document.createElement("div"), {
      textContent: index + 1,
      className: faulty.includes(index + 1) ? "faulty" : "",
    });
  gutter.replaceChildren(...Array.from({ length: count }, number));
  gutter.scrollTop = file.scrollTop;
}

function selectLine(number) {
  const lines = file.value.split("\n");
  const end = lines.slice(0, number).join("\n").length;
  file.focus();
  file.setSelectionRange(end - lines[number - 1].length, end);
}

form.addEventListener("input", ({ target }) => {
  if (target.dataset.key) changes.set(target.dataset.key, target.value);
  unsaved = true;
  latest += 1;
  clearTimeout(waiting);
  waiting = setTimeout(update, 150);
});

form.addEventListener("click", ({ target }) => {
  if (target.dataset.line) selectLine(Number(target.dataset.line));
  if (target.dataset.preset) {
    const frequency = rows.find((row) => row.dataset.key === "frequency");
    frequency.value = target.dataset.preset;
    frequency.dispatchEvent(new Event("input", { bubbles: true }));
  }
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  try {
    const { message, go } = await send("save");
    unsaved = false;
    goTo(go, message);
  } catch (error) {
    tell(error.message, "failed");
    form.ariaBusy = null;
  }
});

file.addEventListener("scroll", () => (gutter.scrollTop = file.scrollTop));
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
update();

// Comments on a proposal's lines. Each is stored as it is typed, and all are sent with the reply.

const review = document.querySelector("[data-review]");
const list = document.getElementById("comments");
const PREFIX = `comment ${review.dataset.review} `;
const SIGNS = { added: "+", removed: "-", same: " " };

export const LINES = "[data-path] :is(.added, .removed, .same)";

const all = (selector) => [...review.querySelectorAll(selector)];
const read = (key) => ({ ...JSON.parse(localStorage.getItem(key)), key });
const store = ({ key, ...comment }) => localStorage.setItem(key, JSON.stringify(comment));
const stored = () => Object.keys(localStorage).filter((key) => key.startsWith(PREFIX)).sort().map(read);
const written = () => stored().filter(({ text }) => text.trim());
const copyOf = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
const quoted = (row) => SIGNS[row.classList[0]] + row.cells[2].textContent;

const editors = new Map(); // by key, those that stand below their lines

/** The lines by their new numbers. Removed ones have only old numbers. */
function placeOf(rows) {
  const numbers = (column) => rows.map((row) => Number(row.cells[column].textContent)).filter(Boolean);
  const removed = !numbers(1).length;
  const lines = numbers(removed ? 0 : 1);
  return { first: lines[0], last: lines.at(-1), removed };
}

function linesInWords({ first, last, removed }) {
  return `${removed ? "removed " : ""}${first === last ? `line ${first}` : `lines ${first} to ${last}`}`;
}

/** The rows that have the comment's code. A new run may have moved it, so the nearest are taken. */
function rowsOf(comment) {
  const file = all("[data-path]").find(({ dataset }) => dataset.path === comment.file);
  const rows = [...(file?.querySelectorAll(LINES) ?? [])];
  const code = rows.map(quoted);
  const quote = comment.quote.split("\n");
  const starts = [...code.keys()].filter((start) => quote.every((line, n) => line === code[start + n]));
  const distance = (found) => Math.abs(placeOf(found).first - comment.first);
  const matches = starts.map((start) => rows.slice(start, start + quote.length));
  return matches.sort((one, other) => distance(one) - distance(other))[0];
}

function newEditor(comment, title) {
  const editor = copyOf("comment-editor");
  editor.dataset.comment = comment.key;
  editor.querySelector("span").textContent = title;
  editor.querySelector("pre").textContent = comment.quote;
  editor.querySelector("textarea").value = comment.text;
  return editor;
}

function showBelow(rows, comment) {
  const editor = newEditor(comment, `Comment on ${linesInWords(comment)}`);
  const row = document.createElement("tr");
  Object.assign(row.insertCell(), { colSpan: 3 }).append(editor);
  rows.at(-1).after(row);
  editors.set(comment.key, { editor, rows });
}

/** A comment whose lines are not on the page is edited in the list. The others have a link there. */
function listItem(comment) {
  const title = `${comment.file}, ${linesInWords(comment)}`;
  if (!editors.has(comment.key)) return newEditor(comment, title);
  const link = copyOf("comment-link");
  link.dataset.comment = comment.key;
  link.querySelector("button").textContent = title;
  link.querySelector("span").textContent = comment.text;
  return link;
}

function showCount() {
  const { length } = written();
  const words = ` with ${length} comment${length === 1 ? "" : "s"}`;
  document.getElementById("with-comments").textContent = length ? words : "";
  for (const count of all("#comment-count")) Object.assign(count, { textContent: length, hidden: !length });
}

function showAll() {
  for (const comment of written().filter(({ key }) => !editors.has(key))) {
    const rows = rowsOf(comment);
    if (!rows) continue;
    store({ ...comment, ...placeOf(rows) });
    showBelow(rows, read(comment.key));
  }
  all(".commented").forEach((row) => row.classList.remove("commented"));
  editors.forEach(({ rows }) => rows.forEach((row) => row.classList.add("commented")));
  list.replaceChildren(...written().map(listItem));
  showCount();
}

function remove(key) {
  localStorage.removeItem(key);
  editors.get(key)?.editor.closest("tr").remove();
  editors.delete(key);
}

/** The rows of the comment that has been opened and is still empty, if there is one. */
export const rowsOfTheEmptyOne = () => stored().map(({ key, text }) => !text && editors.get(key)?.rows).find(Boolean);

export function commentOn(rows) {
  for (const { key, text } of stored()) if (!text.trim()) remove(key);
  const file = rows[0].closest("[data-path]").dataset.path;
  const quote = rows.map(quoted).join("\n");
  const comment = { key: PREFIX + Date.now(), file, ...placeOf(rows), quote, text: "" };
  store(comment);
  showBelow(rows, comment);
  showAll();
  editors.get(comment.key).editor.querySelector("textarea").focus();
}

/** Back to its line. An empty one goes. */
function leave(key, isUnwanted) {
  const row = editors.get(key)?.rows.at(-1);
  if (isUnwanted || !read(key).text?.trim()) remove(key);
  showAll();
  row?.setAttribute("tabindex", "-1");
  (row ?? list.closest("form").elements.text).focus();
}

const keyAt = (element) => element.closest("[data-comment]")?.dataset.comment;

review.addEventListener("input", ({ target }) => {
  const key = keyAt(target);
  if (!key) return;
  store({ ...read(key), text: target.value });
  if (list.contains(target)) showCount();
  else showAll();
});
review.addEventListener("click", ({ target }) => {
  const key = keyAt(target);
  if (target.matches("[data-removes], [data-leaves]")) leave(key, target.matches("[data-removes]"));
  if (!target.matches("[data-finds]")) return;
  const { editor } = editors.get(key);
  editor.closest("details").open = true;
  editor.querySelector("textarea").focus();
});
review.addEventListener("keydown", (event) => {
  const key = keyAt(event.target);
  const isDone = event.key === "Escape" || (event.key === "Enter" && (event.ctrlKey || event.metaKey));
  if (!key || !isDone) return;
  event.stopPropagation();
  leave(key, false);
});
review.addEventListener("lines", showAll);

let beingSent = [];
const form = list.closest("form");
form.addEventListener("sending", ({ detail: fields }) => (fields.comments = beingSent = written()));
form.addEventListener("sent", () => {
  for (const { key, text } of beingSent) if (read(key).text === text) remove(key);
  showAll();
});

// Another tab has changed them.
addEventListener("storage", ({ key, newValue }) => {
  if (!key?.startsWith(PREFIX)) return;
  if (newValue === null) remove(key);
  else if (editors.has(key)) editors.get(key).editor.querySelector("textarea").value = read(key).text;
  showAll();
});

showAll();

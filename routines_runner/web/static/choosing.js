// Choosing the lines to comment on, with a mouse, a finger or the keyboard.

import { commentOn, LINES, rowsOfTheEmptyOne } from "./comments.js";
import { moveAmong, onKeys } from "./keys.js";

let anchor; // the row at which the choice began

const lineAt = (element) => element?.closest(LINES);
const numberAt = (element) => element.matches("th") && lineAt(element);
const linesOf = (element) => [...(element.closest("details")?.querySelectorAll(LINES) ?? [])];

function between(one, other) {
  const lines = linesOf(other);
  if (!lines.includes(one)) return [other];
  const ends = [lines.indexOf(one), lines.indexOf(other)];
  return lines.slice(Math.min(...ends), Math.max(...ends) + 1);
}

function highlight(rows) {
  document.querySelectorAll(".chosen").forEach((row) => row.classList.remove("chosen"));
  rows.forEach((row) => row.classList.add("chosen"));
}

function finishAt(row) {
  const rows = between(anchor, row);
  anchor = undefined;
  highlight([]);
  commentOn(rows);
}

// A mouse drags over the numbers. Shift, or a second tap, widens a comment that is still empty.
let isDragging = false;
document.addEventListener("pointerdown", (event) => {
  const row = numberAt(event.target);
  highlight([]);
  anchor = undefined;
  if (!row || event.button) return;
  isDragging = event.pointerType === "mouse";
  const widens = event.shiftKey || !isDragging;
  anchor = (widens && rowsOfTheEmptyOne()?.[0]) || row;
  event.preventDefault(); // or the drag would select text
});
document.addEventListener("pointerover", ({ target }) => {
  if (isDragging && lineAt(target)) highlight(between(anchor, lineAt(target)));
});
document.addEventListener("pointerup", ({ target }) => {
  if (isDragging && lineAt(target)) finishAt(lineAt(target));
  isDragging = false;
});
document.addEventListener("click", ({ target }) => anchor && numberAt(target) && finishAt(lineAt(target)));

function step(by, { target, shiftKey }) {
  const from = lineAt(target);
  const lines = linesOf(target);
  if (!lines.length || !target.closest("details").open) return false;
  const to = lines[from ? lines.indexOf(from) + by : 0];
  if (!to) return false;
  anchor = shiftKey ? (anchor ?? from) : undefined;
  highlight(anchor ? between(anchor, to) : []);
  to.tabIndex = -1;
  to.focus();
}

function jump(by) {
  anchor = undefined;
  highlight([]);
  moveAmong("[data-path][open] :is(.same, .hunk) + :is(.added, .removed)", by);
}

const comment = ({ target }) => target.matches(LINES) && finishAt(target);

onKeys({
  ArrowDown: (event) => step(1, event),
  ArrowUp: (event) => step(-1, event),
  n: () => jump(1),
  p: () => jump(-1),
  c: comment,
  Enter: comment,
});

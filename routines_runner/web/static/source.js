// The file's pane: its line numbers and marks, which keep their places where lines wrap.

export const file = document.getElementById("file");
const gutter = document.getElementById("gutter");
const MOST_NUMBERED = 5000;

/** The gutter's copy of the text also gives the pane its height. */
export function mirrorLines() {
  const lines = file.value.split("\n");
  if (lines.length > MOST_NUMBERED) lines.push(lines.splice(MOST_NUMBERED - 1).join("\n"));
  const copies = [...gutter.children];
  for (const spare of copies.slice(lines.length)) spare.remove();
  lines.forEach((line, index) => {
    const copy = copies[index] ?? gutter.appendChild(document.createElement("div"));
    if (copy.textContent !== line) copy.textContent = line;
  });
  file.scrollTop = 0; // it may have scrolled to the caret before it grew
}

export function markLines(levels) {
  [...gutter.children].forEach((copy, index) => (copy.className = levels[index + 1] ?? ""));
}

export function selectLine(number) {
  const lines = file.value.split("\n");
  const end = lines.slice(0, number).join("\n").length;
  file.focus({ preventScroll: true });
  file.setSelectionRange(end - lines[number - 1].length, end);
  gutter.children[number - 1]?.scrollIntoView({ block: "nearest" });
}

// A run's live output. Only its end stays in the page; "Earlier" leads to the rest.

const MOST_BYTES = 400_000;
const output = document.getElementById("output");

export const outputEnd = () => output?.dataset.end;

export function addOutput({ html, start, end }) {
  if (!output) return;
  const following = output.scrollHeight - output.scrollTop - output.clientHeight < 40;
  if (start !== Number(output.dataset.end)) output.replaceChildren(); // the server skipped ahead
  const piece = document.createElement("div");
  piece.innerHTML = html; // escaped by the server's templates
  piece.dataset.start = start;
  foldIntoTheLastCall(piece.firstElementChild);
  output.append(piece);
  output.dataset.end = end;
  while (end - output.firstElementChild.dataset.start > MOST_BYTES) {
    output.firstElementChild.remove();
  }
  const first = Number(output.firstElementChild.dataset.start);
  Object.assign(document.getElementById("earlier"), { hidden: !first, search: `before=${first}` });
  if (following) output.scrollTop = output.scrollHeight;
}

function foldIntoTheLastCall(block) {
  const last = [...output.querySelectorAll(".block")].at(-1);
  if (block?.dataset.label !== "result" || last?.dataset.label !== "tool") return;
  const result = block.querySelector("pre");
  result.className = "result";
  last.querySelector("details").append(result);
  block.remove();
}

if (output) output.scrollTop = output.scrollHeight;

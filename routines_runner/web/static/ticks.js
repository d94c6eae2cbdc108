// Ticking the files of a proposal that are to be accepted. Those left out stay so after a reload.

import { onKeys } from "./keys.js";

const review = document.querySelector("[data-review]");
const STORED = `left out ${review.dataset.review}`;
const everyFile = document.getElementById("every-file");
const ticks = [...review.querySelectorAll("[data-path] > summary input")];
const links = review.querySelectorAll(".file-list a"); // in the same order
const pathOf = (tick) => tick.closest("[data-path]").dataset.path;

function show() {
  const leftOut = ticks.filter(({ checked }) => !checked);
  const count = ticks.length - leftOut.length;
  if (leftOut.length) localStorage.setItem(STORED, JSON.stringify(leftOut.map(pathOf)));
  else localStorage.removeItem(STORED);
  everyFile.checked = !leftOut.length;
  everyFile.indeterminate = Boolean(count && leftOut.length);
  for (const label of review.querySelectorAll("[data-ticked]")) {
    label.textContent = leftOut.length ? ` ${count} of ${ticks.length} files` : "";
  }
  ticks.forEach((tick, n) => links[n].classList.toggle("left-out", !tick.checked));
}

if (everyFile) {
  const leftOut = JSON.parse(localStorage.getItem(STORED)) ?? [];
  const isLeftOut = (tick) => leftOut.includes(pathOf(tick));
  // Once the others are accepted, these are the whole proposal.
  if (!ticks.every(isLeftOut)) ticks.forEach((tick) => (tick.checked = !isLeftOut(tick)));
  review.addEventListener("change", ({ target }) => {
    if (target === everyFile) ticks.forEach((tick) => (tick.checked = everyFile.checked));
    if (target.type === "checkbox") show();
  });
  onKeys({ x: ({ target }) => target.closest("[data-path]")?.querySelector("summary input").click() ?? false });
  show();
}

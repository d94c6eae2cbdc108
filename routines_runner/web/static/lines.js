// Fetching the lines of a diff that did not come with the page, once they come into view.

import { write } from "./talk.js";

const LINE_PX = 20;
const TOP_PX = 100; // what a toolbar and a file's name may cover
const MOST_LINES_AT_ONCE = 1000;

export async function fetchLines(row) {
  if (row.ariaBusy) return;
  row.ariaBusy = "true";
  row.querySelector("button").textContent = "Loading…";
  const response = await fetch(row.dataset.source).catch(() => null);
  const html = await response?.text();
  row.ariaBusy = null;
  if (!response?.ok) return showFailure(row, html);
  const table = row.closest("table");
  if (row.contains(document.activeElement)) table.focus({ preventScroll: true });
  const { bottom } = table.getBoundingClientRect();
  row.outerHTML = html; // escaped by the server's templates
  table.dispatchEvent(new Event("lines", { bubbles: true }));
  // A file above the one that is being read must not push that away.
  if (row.dataset.lines && bottom < TOP_PX) scrollBy(0, table.getBoundingClientRect().bottom - bottom);
}

function showFailure(row, html = "") {
  const refusal = new DOMParser().parseFromString(html, "text/html").querySelector("[data-refusal]");
  row.style.height = "";
  write(row.querySelector("button"), refusal?.dataset.refusal ?? "The connection is lost. Try again");
}

const nearing = new IntersectionObserver(
  (entries) => entries.forEach(({ target, isIntersecting }) => isIntersecting && fetchLines(target)),
  { rootMargin: "600px" },
);

/** It takes the room that its lines will, so that the page does not jump when they come. */
function awaitLines(file) {
  const row = file.querySelector("[data-lines]");
  if (!row) return;
  row.style.height = `${Math.min(row.dataset.lines, MOST_LINES_AT_ONCE) * LINE_PX}px`;
  nearing.observe(row);
}

document.addEventListener("toggle", ({ target }) => target.matches(".file[open]") && awaitLines(target), true);
document.addEventListener("click", ({ target }) => {
  if (target.closest(".unfetched button")) fetchLines(target.closest("tr"));
});
document.querySelectorAll(".file[open]").forEach(awaitLines);

// The keyboard. A key that leads to a decision only moves to its button, and Enter presses that.

const FIELDS = "textarea, select, input:not([type=checkbox])";

/** A handler returns false to leave the key to the browser. */
export function onKeys(handlers) {
  document.addEventListener("keydown", (event) => {
    const isTaken = event.ctrlKey || event.metaKey || event.altKey || event.target.closest(`${FIELDS}, dialog`);
    if (isTaken || !handlers[event.key]) return;
    if (handlers[event.key](event) !== false) event.preventDefault();
  });
}

/** To the next or the previous of those elements: from the focus, or else from the top of the window. */
export function moveAmong(selector, by) {
  const here = document.activeElement;
  const { top, bottom } = here.getBoundingClientRect();
  const isInView = here !== document.body && bottom > 0 && top < innerHeight;
  const isAhead = (stop) =>
    isInView ? here.compareDocumentPosition(stop) & Node.DOCUMENT_POSITION_FOLLOWING : stop.getBoundingClientRect().top > 0;
  const stops = [...document.querySelectorAll(selector)].filter((stop) => !stop.contains(here));
  const stop = by > 0 ? stops.find(isAhead) : stops.findLast((each) => !isAhead(each));
  if (!stop) return;
  if (stop.tabIndex < 0) stop.tabIndex = -1;
  stop.focus({ preventScroll: true });
  (stop.matches("summary") ? stop.parentNode : stop).scrollIntoView({ block: stop.matches("tr") ? "center" : "start" });
}

/** To what has this key: in the card that has the focus, or on a page without cards. */
function goTo(key) {
  const scope = document.activeElement.closest("article") ?? document.querySelector("[data-review]");
  const control = scope?.querySelector(`[data-key="${key}"]`);
  if (!control) return false;
  control.closest("details")?.setAttribute("open", "");
  control.focus();
}

const help = document.getElementById("keys");
if (help) {
  onKeys({
    "?": () => help.showModal(),
    j: () => moveAmong("article.entry, [data-path] > summary", 1),
    k: () => moveAmong("article.entry, [data-path] > summary", -1),
    a: () => goTo("a"),
    r: () => goTo("r"),
    d: () => goTo("d"),
    o: () => document.activeElement.closest("article")?.querySelector("[data-key=o]").click() ?? false,
  });
}

document.addEventListener("click", ({ target }) => {
  const key = target.closest("[data-goes-to]")?.dataset.goesTo;
  if (key) goTo(key);
});
document.addEventListener("keydown", ({ key, target, ctrlKey, metaKey }) => {
  if (!target.closest("[data-remembered]") || !target.matches(FIELDS)) return;
  if (key === "Enter" && (ctrlKey || metaKey)) target.form.querySelector("button:not([type])").click();
  if (key === "Escape") (target.closest("article") ?? target.form.querySelector("button:not([type])")).focus();
});

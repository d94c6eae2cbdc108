// Nothing moves under the pointer, and a button that has moved takes no click until it was seen.

const CONTROLS = "main :is(form, a, .opener), .banner form";
const BUTTONS = "#page :is(form[method=post] button, button[data-opens])";
const REACTION_MS = 600;
const { style } = document.body;
const timers = new WeakMap();
let pointer;

const underPointer = (selector) =>
  pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest(selector);

/** The list that the pointer is in. Until it leaves, the rows keep their places. */
export const listInUse = () => underPointer("[data-steady]");

export function whenPointerLeavesAList(callback) {
  const moveTo = (place) => {
    const list = listInUse();
    pointer = place;
    if (list && list !== listInUse()) callback();
  };
  for (const type of ["pointermove", "pointerdown"]) {
    document.addEventListener(type, ({ x, y }) => moveTo({ x, y }));
  }
  document.documentElement.addEventListener("mouseleave", () => moveTo(undefined));
}

export function steadily(update) {
  const anchor = underPointer(CONTROLS) ?? underPointer("[data-steady] > *");
  const top = anchor?.getBoundingClientRect().top;
  const before = new Map([...document.querySelectorAll(BUTTONS)].map((b) => [b, identity(b)]));
  if (!anchor) ["--slack", "min-height"].forEach((name) => style.removeProperty(name));
  update();
  if (anchor?.isConnected) keepAt(anchor, top);
  for (const button of document.querySelectorAll(BUTTONS)) {
    if (before.get(button) !== identity(button)) markAsMoved(button);
  }
}

/** Where a button is, and what it does. */
function identity(button) {
  const { x, y } = button.getBoundingClientRect();
  const form = button.form;
  return [Math.round(x), Math.round(y), form?.action, form?.elements.seen?.value].join();
}

/** By scrolling. Where the page cannot scroll that far, it gets room at its top or its end. */
function keepAt(anchor, top) {
  const drift = () => Math.round(anchor.getBoundingClientRect().top - top);
  if (drift() > 0) style.minHeight = `${scrollY + drift() + innerHeight}px`;
  scrollBy(0, drift());
  const slack = parseInt(style.getPropertyValue("--slack")) || 0;
  if (drift() < 0) style.setProperty("--slack", `${slack - drift()}px`);
}

function markAsMoved(button) {
  clearTimeout(timers.get(button));
  button.dataset.moved = "";
  timers.set(button, setTimeout(() => delete button.dataset.moved, REACTION_MS));
}

// A double click is one click, whatever has come under the pointer since the first.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest(BUTTONS)) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
document.querySelectorAll(BUTTONS).forEach(markAsMoved);
document.body.dataset.ready = "";

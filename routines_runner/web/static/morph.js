// Bringing the page up to date in place, so that focus, folds and what is being typed stay.

import { holdsTyping } from "./typing.js";

const THE_PERSONS = new Set(["open", "aria-busy", "data-moved"]);

/** The rows of `steadyList` keep their order, and one that has gone leaves its shadow. */
export function morph(old, fresh, steadyList) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("[data-kept]:not([data-gone])")) {
    old.toggleAttribute("data-outdated", old.dataset.kept !== (fresh.dataset.kept ?? ""));
    return;
  }
  if (old.matches("dialog[open]") || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (THE_PERSONS.has(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh, steadyList);
}

function morphChildren(old, fresh, steadyList) {
  const key = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
  const spare = Map.groupBy(old.childNodes, key);
  const wanted = [...fresh.childNodes].map((node) => {
    const twin = spare.get(key(node))?.shift();
    if (twin) morph(twin, node, steadyList);
    return twin ?? node;
  });
  for (const node of [...spare.values()].flat()) {
    if (isElement(node) && (old === steadyList || holdsTyping(node))) markAsGone(node);
    else node.remove();
  }
  const present = [...old.childNodes];
  arrange(old, old === steadyList ? merged(present, wanted) : merged(wanted, present));
}

/** What was typed in it can still be sent, or copied. */
function markAsGone(element) {
  element.dataset.gone = "";
  for (const button of element.querySelectorAll("form[method=post] button:not(dialog *)")) {
    button.disabled = !holdsTyping(button.form);
  }
}

/** The nodes in their order, with each element that only the others have after its neighbour. */
function merged(nodes, others) {
  const all = [...nodes];
  const known = new Set(nodes);
  others.filter(isElement).forEach((element, n, elements) => {
    if (!known.has(element)) all.splice(all.indexOf(elements[n - 1]) + 1, 0, element);
  });
  return all;
}

/** A node that is moved loses its focus and its scrolling, so the others move around that one. */
function arrange(parent, nodes) {
  const held = nodes.findIndex((node) => node.parentNode === parent && isInUse(node));
  for (let n = held - 1; n >= 0; n--) {
    if (nodes[n].nextSibling !== nodes[n + 1]) nodes[n + 1].before(nodes[n]);
  }
  for (let n = held + 1; n < nodes.length; n++) {
    const place = n ? nodes[n - 1].nextSibling : parent.firstChild;
    if (place !== nodes[n]) parent.insertBefore(nodes[n], place);
  }
}

const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;
const isInUse = (node) => node.contains(document.activeElement) || node.querySelector?.("#output");

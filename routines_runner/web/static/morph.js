// Bringing the page up to date in place, so that focus, folds and what is being typed stay.

const THE_PERSONS = new Set(["open", "aria-busy"]);

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("[data-kept], dialog[open]") || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (THE_PERSONS.has(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const key = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
  const spare = Map.groupBy(old.childNodes, key);
  const wanted = [...fresh.childNodes].map((node) => {
    const twin = spare.get(key(node))?.shift();
    if (twin) morph(twin, node);
    return twin ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  // A node that is moved loses its focus and its scrolling, so the others move around that one.
  const held = wanted.findIndex((node) => node.parentNode === old && isInUse(node));
  for (let n = held - 1; n >= 0; n--) {
    if (wanted[n].nextSibling !== wanted[n + 1]) wanted[n + 1].before(wanted[n]);
  }
  for (let n = held + 1; n < wanted.length; n++) {
    const place = n ? wanted[n - 1].nextSibling : old.firstChild;
    if (place !== wanted[n]) old.insertBefore(wanted[n], place);
  }
}

const isInUse = (node) => node.contains(document.activeElement) || node.querySelector?.("#output");

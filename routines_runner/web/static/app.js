// What every page does: buttons, clocks, and staying up to date.

import { morph } from "./morph.js";
import { addOutput, outputEnd } from "./output.js";
import { goTo, post, tell, write } from "./talk.js";

const page = document.getElementById("page");
const offline = document.getElementById("offline");
const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];

function length(seconds) {
  const first = UNITS.findIndex(([, size]) => size <= Math.max(seconds, 1));
  return UNITS.slice(first, first + 2).map(([unit, size]) => {
    const count = Math.floor(seconds / size);
    seconds %= size;
    return `${count}${unit}`;
  });
}

function tick(root = document) {
  for (const time of root.querySelectorAll("time[data-clock]")) {
    const ahead = (Date.parse(time.dateTime) - Date.now()) / 1000;
    const words = length(Math.abs(ahead));
    if (time.dataset.clock === "elapsed") time.textContent = words.join(" ");
    else time.textContent = ahead > 0 ? `in ${words.join(" ")}` : `${words[0]} ago`;
  }
}

let refreshing = false;
let stale = false;

/** One request at a time, and at most two a second, however often things change. */
async function refresh() {
  stale = true;
  if (refreshing) return;
  refreshing = true;
  while (stale) {
    stale = false;
    const html = await fetch(location.href).then((response) => response.text(), () => "");
    const fresh = new DOMParser().parseFromString(html, "text/html");
    if (fresh.getElementById("page")) {
      tick(fresh);
      fresh.querySelector("noscript").remove();
      document.title = fresh.title;
      morph(page, fresh.getElementById("page"));
    }
    await new Promise((resolve) => setTimeout(resolve, 500));
  }
  refreshing = false;
}

let stream;

/** A browser has six connections for a server, so a tab that is out of sight gives its up. */
function listen() {
  stream?.close();
  if (document.hidden) return;
  const own = (stream = new EventSource(`${page.dataset.events}?after=${outputEnd() ?? 0}`));
  own.addEventListener("open", () => (offline.hidden = true));
  own.addEventListener("changed", refresh);
  own.addEventListener("output", (event) => addOutput(JSON.parse(event.data)));
  own.addEventListener("error", () => {
    own.close(); // its own retry would ask for the same output again
    setTimeout(() => {
      if (stream !== own) return;
      offline.hidden = false;
      listen();
    }, 2000);
  });
}

function fieldsOf(form) {
  const fields = {};
  for (const { name, type, checked, value } of form.elements) {
    if (name.startsWith("inputs.")) fields.inputs = { ...fields.inputs, [name.slice(7)]: value };
    else if (name) fields[name] = type === "checkbox" ? checked : value;
  }
  return fields;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  try {
    const { message, go } = await post(form.action, fieldsOf(form));
    form.closest("dialog")?.close();
    if (go) return goTo(go, message);
    tell(message);
    refresh();
  } catch (error) {
    const fault = form.querySelector(".fault");
    if (!fault) return tell(error.message, "failed");
    fault.hidden = false;
    write(fault, error.message);
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-opens]")) target.nextElementSibling.showModal();
  if (target.matches("[data-closes]")) target.closest("dialog").close();
});
document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submits]")) target.form.requestSubmit();
});
document.addEventListener("visibilitychange", listen);
addEventListener("focus", refresh); // a file may have been edited meanwhile

setInterval(tick, 1000);
tick();
listen();

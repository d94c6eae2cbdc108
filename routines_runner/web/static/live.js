// Keeping the page up to date: its clocks, and the server's events.

import { morph } from "./morph.js";
import { addOutput, outputEnd } from "./output.js";
import { listInUse, steadily, whenPointerLeavesAList } from "./steady.js";
import { dropGoodNews, write } from "./talk.js";

const page = document.getElementById("page");
const outdated = document.getElementById("outdated");
const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];
const NO_ANSWER = "The connection is lost. `routines web` brings it back.";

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
    else if (Math.abs(ahead) < 1) time.textContent = ahead > 0 ? "now" : "just now";
    else time.textContent = ahead > 0 ? `in ${words.join(" ")}` : `${words[0]} ago`;
  }
}

function show(html, anew) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  outdated.hidden = Boolean(fresh.getElementById("page"));
  if (!outdated.hidden) {
    dropGoodNews();
    const cause = fresh.querySelector("[data-refusal]")?.dataset.refusal ?? NO_ANSWER;
    return write(outdated.firstElementChild, `This page is no longer updated. ${cause}`);
  }
  tick(fresh);
  fresh.querySelector("noscript").remove();
  document.title = fresh.title;
  steadily(() => morph(page, fresh.getElementById("page"), anew ? undefined : listInUse()));
}

let refreshing = false;
let stale = false;
let isAnotherList = false;

/** The person has asked for other rows, so those under the pointer need not keep their places. */
export function refreshAnew() {
  isAnotherList = true;
  refresh();
}

/** One request at a time, and at most two a second, however often things change. */
export async function refresh() {
  stale = true;
  if (refreshing) return;
  refreshing = true;
  while (stale) {
    stale = false;
    const anew = isAnotherList;
    isAnotherList = false;
    const headers = document.querySelector("#changes[data-kept]") ? { "X-Has-Diff": "1" } : {};
    const html = await fetch(location.href, { headers }).then((response) => response.text()).catch(() => "");
    show(html, anew);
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
  own.addEventListener("changed", refresh);
  own.addEventListener("output", (event) => steadily(() => addOutput(JSON.parse(event.data))));
  own.addEventListener("error", () => {
    own.close(); // its own retry would ask for the same output again
    setTimeout(() => {
      if (stream !== own) return;
      refresh(); // which finds out why, and says so
      listen();
    }, 2000);
  });
}

document.addEventListener("visibilitychange", listen);
addEventListener("focus", refresh); // a file may have been edited meanwhile
whenPointerLeavesAList(refresh);

setInterval(tick, 1000);
tick();
listen();

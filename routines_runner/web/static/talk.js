// Asking the server to do something, and telling the person how it went.

const toast = document.getElementById("toast");
const SHORT_MESSAGE = 90;
let hiding;

export async function post(url, body) {
  const response = await fetch(url, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("The server cannot be reached; `routines web` starts it.");
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error.message), { buttons: answer.buttons });
  return answer;
}

/** What the message has in backticks shows as code. It is never read as HTML. */
export function write(element, message) {
  const code = (text) => Object.assign(document.createElement("code"), { textContent: text });
  element.replaceChildren(...message.split(/`([^`]+)`/).map((p, n) => (n % 2 ? code(p) : p)));
}

/** A next step: a link, or a form that is sent as any other is. */
function control({ label, url, posts }) {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  if (!posts) return make("a", { className: "button", href: url, textContent: label });
  const form = make("form", { action: url, method: "post" });
  form.append(make("button", { textContent: label }));
  return form;
}

/** An error, or a message that takes a while to read, stays until it is dismissed. */
export function tell(message, status = "succeeded", buttons = [], more = "") {
  clearTimeout(hiding);
  toast.className = status;
  toast.hidden = false;
  write(toast.querySelector("p"), message);
  const fold = Object.assign(toast.querySelector("details"), { hidden: !more, open: false });
  write(fold.querySelector("p"), more);
  toast.querySelector(".buttons").replaceChildren(...buttons.map(control));
  if (status === "succeeded" && message.length < SHORT_MESSAGE && !more) {
    hiding = setTimeout(() => (toast.hidden = true), 6000);
  }
}

/** Good news may no longer be true, and its buttons would fail. An error is left to be read. */
export function dropGoodNews() {
  if (toast.matches(".succeeded")) toast.hidden = true;
}

export function goTo(url, message, buttons = [], more = "") {
  if (message) sessionStorage.setItem("told", JSON.stringify({ message, buttons, more }));
  location.assign(url);
}

toast.querySelector(".quiet").addEventListener("click", () => (toast.hidden = true));
document.addEventListener("keydown", ({ key, target }) => {
  if (key === "Escape" && !target.closest("dialog")) toast.hidden = true;
});
const carried = JSON.parse(sessionStorage.getItem("told"));
sessionStorage.removeItem("told");
if (carried) tell(carried.message, "succeeded", carried.buttons, carried.more);

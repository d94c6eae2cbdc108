// Modules run only once the page is read. A form that is sent before that waits for them.

const early = new AbortController();
document.addEventListener("DOMContentLoaded", () => early.abort());
document.addEventListener(
  "submit",
  (event) => {
    event.preventDefault();
    event.stopImmediatePropagation();
    document.addEventListener("DOMContentLoaded", () => event.target.requestSubmit(event.submitter));
  },
  { capture: true, signal: early.signal },
);

// The editor's one dialog.

export const dialog = document.getElementById("asking");

export function ask(html) {
  dialog.innerHTML = html; // escaped by the server's templates
  dialog.showModal();
}

// The second half of a double click may land on a dialog that the first half has opened.
dialog.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button, a")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

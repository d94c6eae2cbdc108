// A proposal's page.

import "./choosing.js";
import "./ticks.js";

const review = document.querySelector("[data-review]");

// Whichever button is pressed, it is about the version whose changes are on the page.
review.addEventListener("sending", ({ detail: fields }) => {
  if ("seen" in fields) fields.seen = document.getElementById("changes").dataset.kept;
});

review.addEventListener("click", ({ target }) => {
  const link = target.closest(".file-list a");
  if (link) document.querySelector(link.hash).open = true;
});

// The list follows its search field as that is typed in, and its choice of a project.

import { refreshAnew } from "./live.js";

document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches("#finder")) return;
  const given = [...new FormData(target.form)].filter(([, value]) => value);
  history.replaceState(null, "", `?${new URLSearchParams(given)}`);
  refreshAnew();
});

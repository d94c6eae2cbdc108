// What cannot wait for the modules, which run only once the page is read.

// The server words times in the zone that this cookie names. A page in another is fetched again.
{
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `routines-zone=${zone}`;
  const wasSent = document.cookie.split("; ").includes(cookie);
  document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
  if (!wasSent && document.currentScript.dataset.zone !== zone) location.reload();
}

// A form that is sent early waits for the modules.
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

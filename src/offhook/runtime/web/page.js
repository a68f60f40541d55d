// On every page: times in the reader's own zone, and forms that are sent once.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const RESEND_MS = 20000;

const timeFormats = {
  "": { day: "numeric", month: "short", hour: "numeric", minute: "2-digit" },
  seconds: { timeStyle: "medium" },
};
function localize(within) {
  for (const time of all("time[data-local]", within))
    time.textContent = new Date(time.dateTime).toLocaleString([], timeFormats[time.dataset.local]);
}
localize(document);

// The server ignores a repeat too. This shows that a tap was felt, however slow the link.
addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), RESEND_MS);
});
addEventListener("pageshow", () => all("form[aria-busy]").forEach((form) => (form.ariaBusy = null)));

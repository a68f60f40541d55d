// Keeps an open page up to date. A part's `data-live` is the address at which the server renders it.
const USUAL_SECONDS = 2;
const PATIENCE_MS = 15000;
const SETTLE_MS = 600;
const failing = new Map();
let pressing = false;
addEventListener("pointerdown", () => (pressing = true));
for (const end of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(end, () => (pressing = false));

// Nothing may change under someone who is pressing, typing, copying or about to confirm.
function inUse(part) {
  const selection = getSelection();
  return (
    pressing ||
    part.querySelector("details[open], form[aria-busy], input:focus:not([type=checkbox])") ||
    (!selection.isCollapsed && part.contains(selection.anchorNode))
  );
}

function replace(part, fresh) {
  const ticked = new Set(all(":checked", part).map((box) => box.value));
  const focused = part.contains(document.activeElement) && document.activeElement;
  part.replaceChildren(...fresh.childNodes);
  // A tap that was aimed at the old buttons must not land on the new.
  part.classList.add("just-changed");
  setTimeout(() => part.classList.remove("just-changed"), SETTLE_MS);
  for (const box of all("input[form]", part)) box.checked = ticked.has(box.value);
  if (focused) all(focused.localName, part).find((each) => each.isEqualNode(focused))?.focus({ preventScroll: true });
}

// False if a part had to be left as it was, and so must be fetched again.
function update(parts, html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  localize(page);
  let whole = true;
  for (const part of parts) {
    const fresh = page.getElementById(part.id);
    if (!fresh || fresh.innerHTML === part.innerHTML) continue;
    if (inUse(part)) whole = false;
    else replace(part, fresh);
  }
  countInTitle();
  return whole;
}

function countInTitle() {
  const count = all("nav .badge b").reduce((sum, badge) => sum + Number(badge.textContent), 0);
  document.title = document.title.replace(/^(\(\d+\) )?/, count ? `(${count}) ` : "");
}

function report(url, problem) {
  if (problem) failing.set(url, problem);
  else failing.delete(url);
  for (const banner of all("[data-trouble]")) banner.hidden = ![...failing.values()].includes(banner.dataset.trouble);
}

async function follow(url, parts, tag = "none") {
  try {
    if (!document.hidden || url.includes("/waiting")) {
      const reply = await fetch(url, { headers: { "Offhook-Refresh": tag }, signal: AbortSignal.timeout(PATIENCE_MS) });
      if (reply.status === 401) return report(url, "login");
      if (reply.status === 200) tag = update(parts, await reply.text()) ? reply.headers.get("Offhook-Refresh") : "none";
      report(url, reply.ok ? null : "link");
    }
  } catch {
    report(url, "link");
  }
  const seconds = Math.max(...parts.map((part) => part.dataset.every ?? 0)) || USUAL_SECONDS;
  setTimeout(follow, seconds * 1000, url, parts, tag);
}

for (const [url, parts] of Map.groupBy(all("[data-live]"), (part) => part.dataset.live))
  setTimeout(follow, parts.some((part) => "atOnce" in part.dataset) ? 0 : USUAL_SECONDS * 1000, url, parts);
countInTitle();

// A reload must not say again that something was just done.
const address = new URL(location);
if (address.searchParams.has("told")) {
  address.searchParams.delete("told");
  history.replaceState(null, "", address);
}

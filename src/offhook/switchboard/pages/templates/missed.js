// Both the pairing page's script and its service worker, which share what the device keeps.
// The line's secret is typed, or read from the URL's fragment. It goes in a header, and is never stored.
const MAX_ALERTS = 200;
const REREAD_MS = 10000;

const shelf = () => caches.open("missed");
const load = async (name, otherwise) => (await (await shelf()).match(name))?.json() ?? otherwise;
const save = async (name, value) => (await shelf()).put(name, Response.json(value));
// The page and the worker both write, so a change holds a lock from its read to its write.
const update = (name, otherwise, change) =>
  navigator.locks.request(name, async () => save(name, await change(await load(name, otherwise))));
const changes = new BroadcastChannel("missed");

// A listed line's address is a proven domain. A private line's is a long hash.
const named = (line) => (/^[0-9a-f]{64}$/.test(line) ? `private line ${line.slice(0, 12)}…` : `~${line}`);
const headline = (alert) => `${alert.kind === "knock" ? "Knock" : "Missed call"} from ${named(alert.from)}`;
const detail = (alert) => `About: ${alert.intent} · to ${named(alert.line)}`;

async function post(path, credential, body = {}) {
  const headers = { Authorization: `Bearer ${credential}` };
  const reply = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) });
  const answer = await reply.json();
  if (!reply.ok) throw Object.assign(new Error(answer.detail), { code: answer.error });
  return answer;
}

async function subscribe(registration) {
  const { vapid } = await (await fetch(".well-known/switchboard")).json();
  return registration.pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: vapid });
}

// Send a request for each paired line. Forget it with `drop`, or if the switchboard has.
async function eachPairing(tokens, path, body, drop) {
  for (const [line, token] of Object.entries(tokens)) {
    try {
      await post(path, token, body);
      if (drop) delete tokens[line];
    } catch (error) {
      if (error.code !== "bad_pass") throw error;
      delete tokens[line];
    }
  }
  return tokens;
}

async function renew(registration) {
  if (!Object.keys(await load("tokens", {})).length) return;
  const body = { subscription: await subscribe(registration) };
  await update("tokens", {}, (tokens) => eachPairing(tokens, "devices/renew", body, false));
}

function worker() {
  async function receive(alert) {
    await update("alerts", [], (alerts) => [alert, ...alerts].slice(0, MAX_ALERTS));
    changes.postMessage("alert");
    await self.registration.showNotification(headline(alert), { body: detail(alert) });
  }
  self.onpush = (event) => event.waitUntil(receive(event.data.json()));
  self.onpushsubscriptionchange = (event) => event.waitUntil(renew(self.registration));
  self.onnotificationclick = (event) => {
    event.notification.close();
    event.waitUntil(self.clients.openWindow("missed"));
  };
}

function page() {
  const part = (id) => document.getElementById(id);
  const canAlert = "serviceWorker" in navigator && "PushManager" in self;
  const kept = (name, otherwise) => (canAlert ? load(name, otherwise) : otherwise);
  let secret = null;
  let notes = null; // what the line itself has, once its secret has opened them

  async function readNotes() {
    try {
      notes = secret && (await post("slips", secret));
    } catch (error) {
      if (error.code !== "bad_pass") throw error;
      secret = notes = null;
      throw new Error("That is not a line's current secret. Check it, and try again.");
    }
  }

  async function draw() {
    const lines = Object.keys(await kept("tokens", {})).map(named);
    const slips = notes?.slips.map((slip) => ({ ...slip, line: notes.line })) ?? [];
    const once = new Map([...slips, ...(await kept("alerts", []))].map((each) => [`${each.line} ${each.from} ${each.at}`, each]));
    const missed = [...once.values()].sort((a, b) => b.at.localeCompare(a.at));
    part("unlock").hidden = Boolean(notes);
    part("list").hidden = !notes && !missed.length;
    part("whose").textContent = notes ? `To ${named(notes.line)}` : "Alerts that reached this device";
    part("none").hidden = !(part("clear").hidden = !missed.length);
    part("alerts").replaceChildren(...missed.map(row));
    part("state").textContent = !canAlert
      ? "This browser cannot take alerts here. They need HTTPS."
      : lines.length ? `Alerts are on for ${lines.join(", ")}` : "Alerts are off on this device";
    part("on").hidden = !canAlert || !notes || lines.includes(named(notes.line));
    part("off").hidden = !lines.length;
  }

  function row(alert) {
    const item = document.querySelector("template").content.cloneNode(true);
    item.querySelector("bdi").textContent = headline(alert);
    item.querySelector("p.hint").textContent = alert.line === notes?.line ? `About: ${alert.intent}` : detail(alert);
    item.querySelector("span").textContent = new Date(alert.at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    return item;
  }

  async function registration() {
    await navigator.serviceWorker.register("missed.js", { scope: "missed" });
    return navigator.serviceWorker.ready;
  }

  const show = (error) => Object.assign(part("problem"), { hidden: false, textContent: error.message });
  const attempt = (work) => async () => {
    part("problem").hidden = true;
    try {
      await work();
    } catch (error) {
      show(error);
    }
    await draw();
  };

  const open = (given) => attempt(() => ((secret = given?.trim() || secret), readNotes()))();
  const openFragment = () => open(new URLSearchParams(location.hash.slice(1)).get("s"));

  part("unlock").onsubmit = (event) => {
    event.preventDefault();
    open(event.target.elements[0].value);
    event.target.reset();
  };
  part("on").onclick = attempt(async () => {
    if ((await Notification.requestPermission()) !== "granted")
      throw new Error("Allow notifications for this site, and try again.");
    const subscription = await subscribe(await registration());
    const { line, token } = await post("devices", secret, { subscription });
    await update("tokens", {}, (tokens) => ({ ...tokens, [line]: token }));
    history.replaceState(null, "", location.pathname);
  });
  part("off").onclick = attempt(() =>
    update("tokens", {}, (tokens) => eachPairing(tokens, "devices/remove", {}, true)),
  );
  part("clear").onclick = attempt(async () => {
    if (notes?.done) await post("slips", secret, { done: notes.done });
    if (canAlert) await save("alerts", []);
    await readNotes();
  });
  changes.onmessage = draw;
  self.onhashchange = openFragment;
  setInterval(() => secret && !document.hidden && attempt(readNotes)(), REREAD_MS);
  openFragment().then(async () => canAlert && renew(await registration()).catch(show));
}

if ("document" in self) page();
else worker();

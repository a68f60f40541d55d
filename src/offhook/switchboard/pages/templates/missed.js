// Both the pairing page's script and its service worker, which share what the device keeps.
// The line's secret is read from the URL's fragment, sent once as a header, and never stored.
const MAX_ALERTS = 200;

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
  const secret = () => new URLSearchParams(location.hash.slice(1)).get("s")?.trim();

  async function draw() {
    const lines = Object.keys(await load("tokens", {})).map(named);
    const alerts = await load("alerts", []);
    part("state").textContent = lines.length ? `Alerts are on for ${lines.join(", ")}` : "Alerts are off on this device";
    part("on").hidden = !secret();
    part("off").hidden = !lines.length;
    part("how").hidden = Boolean(secret() || lines.length);
    part("none").hidden = !(part("clear").hidden = !alerts.length);
    part("alerts").replaceChildren(...alerts.map(row));
  }

  function row(alert) {
    const item = document.querySelector("template").content.cloneNode(true);
    item.querySelector("bdi").textContent = headline(alert);
    item.querySelector("p.hint").textContent = detail(alert);
    item.querySelector("span").textContent = new Date(alert.at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    return item;
  }

  async function registration() {
    await navigator.serviceWorker.register("missed.js", { scope: "missed" });
    return navigator.serviceWorker.ready;
  }

  const attempt = (work) => async () => {
    part("problem").hidden = true;
    try {
      await work();
    } catch (error) {
      Object.assign(part("problem"), { hidden: false, textContent: error.message });
    }
    await draw();
  };

  if (!("serviceWorker" in navigator && "PushManager" in self)) {
    part("state").textContent = "This browser cannot take alerts here. They need HTTPS.";
    part("how").hidden = false;
    return;
  }
  part("on").onclick = attempt(async () => {
    if ((await Notification.requestPermission()) !== "granted")
      throw new Error("Allow notifications for this site, and try again.");
    const subscription = await subscribe(await registration());
    const { line, token } = await post("devices", secret(), { subscription });
    await update("tokens", {}, (tokens) => ({ ...tokens, [line]: token }));
    history.replaceState(null, "", location.pathname);
  });
  part("off").onclick = attempt(() =>
    update("tokens", {}, (tokens) => eachPairing(tokens, "devices/remove", {}, true)),
  );
  part("clear").onclick = attempt(() => save("alerts", []));
  changes.onmessage = self.onhashchange = draw;
  draw().then(attempt(async () => renew(await registration())));
}

if ("document" in self) page();
else worker();

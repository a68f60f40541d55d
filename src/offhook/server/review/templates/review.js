// Others' words reach the page only as text nodes. Only the rows in view are drawn.
const ROW_PX = 64;
const SPARE_ROWS = 6;
const MAX_COLUMNS = 62;
const MAX_RANKED = 12;
const SECONDS_A_WORD = 0.35; // to draw speech whose end nobody measured
const STORED = "offhook-mark:";
const STANDINGS = {
  unbacked: "Claimed, and does not count",
  unclaimed: "Happened, and was not claimed",
  holds: "Counts",
  quiet: "Not claimed",
};
const SPEAKERS = { us: "Us", them: "Them", unknown: "?" };

const byId = (id) => document.getElementById(id);
const { calls, tallies, labels, counterparts, served } = JSON.parse(byId("data").textContent);
const [form, scroller, rows] = ["filters", "scroller", "rows"].map(byId);
const filters = form.elements;
const drawn = new Map();
let marks = {};
let listed = [];
let chosen = null;

// Words and figures

const figure = (count) => count.toLocaleString("en");
const counted = (count, thing) => `${figure(count)} ${thing}${count === 1 ? "" : "s"}`;
// Rounded down, so that 100% means all.
const percent = (part, whole) => `${Math.floor((100 * part) / whole)}%`;
const minutes = (s) => `${Math.floor(s / 60)}:${String(Math.floor(s % 60)).padStart(2, "0")}`;
const dates = (options) => new Intl.DateTimeFormat([], { ...options, timeZone: "UTC" });
const SHORT = dates({ day: "numeric", month: "short" });
const LONG = dates({ weekday: "short", day: "numeric", month: "short", year: "numeric" });
const isDate = (day) => /^\d{4}-\d\d-\d\d$/.test(day);
const dayName = (day, style = LONG) => (isDate(day) ? style.format(new Date(day)) : day);
const isDoubtful = (call) => call.standing === "unbacked" || call.standing === "unclaimed";
const title = (call) => call.terms.name ?? call.number ?? call.id ?? call.source;
const joined = (...parts) => parts.filter(Boolean).join(" · ");

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

function button(className, onclick, ...children) {
  return Object.assign(make("button", className, ...children), { type: "button", onclick });
}

const theirs = (words) => make("bdi", "", words);
const tag = (className, words) => make("span", `tag ${className}`, words);
const empty = (heading, words) => make("div", "empty", make("strong", "", heading), make("p", "", words));

function block(className, style) {
  const node = make("i", className);
  Object.assign(node.style, style);
  return node;
}

function share(whole, parts) {
  const filled = Object.entries(parts).filter(([, count]) => count);
  return make("span", "share", ...filled.map(([tone, n]) => block(tone, { width: `${(100 * n) / whole}%` })));
}

// The list

const later = (a, b) => (a > b) - (a < b);
const began = (call) => `${call.day ?? ""} ${call.time ?? ""}`;
const booked = (call) => (isDate(call.terms.day) ? `${call.terms.day} ${call.terms.time}` : "~");
const ORDERS = {
  newest: (a, b) => later(b.began, a.began),
  oldest: (a, b) => later(a.began, b.began),
  soonest: (a, b) => later(a.booked, b.booked),
  cause: (a, b) => later(a.cause ?? "~", b.cause ?? "~"),
  file: () => 0,
};

const fold = (words) => words.toLowerCase().normalize("NFD").replace(/[\u0300-\u036f]/g, "");

function searchable(call) {
  const tools = call.tools.flatMap((tool) => [tool.name, tool.arguments, tool.result]);
  const about = [call.id, call.number, call.number?.replace(/\D/g, ""), call.goal, call.artifact];
  const rest = [...Object.values(call.terms), ...call.reasons, ...call.turns.map((turn) => turn[1])];
  return (call.searchable ??= fold([...about, call.source, ...tools, ...rest].join("\n")));
}

function sought() {
  const typed = filters.search.value.trim();
  const isNumber = /^\+?[\d ().-]{7,}$/.test(typed) && !isDate(typed);
  return isNumber ? [typed.replace(/\D/g, "")] : fold(typed).split(/\s+/).filter(Boolean);
}

function list() {
  const { show, cause, assistant, day, mark, sort } = Object.fromEntries(new FormData(form));
  const words = sought();
  const [first, last = first] = day?.split("/") ?? [];
  listed = calls
    .filter(
      (call) =>
        (show === "all" || (show === "doubtful" ? isDoubtful(call) : call.standing === show)) &&
        (!cause || call.cause === cause) &&
        (!assistant || call.assistant === assistant) &&
        (!day || (call.day && call.day >= first && call.day <= last)) &&
        (!mark || (marks[call.key] ?? "none") === mark) &&
        words.every((word) => searchable(call).includes(word)),
    )
    .sort(ORDERS[sort]);
  for (const name of ["cause", "assistant", "day", "mark"])
    filters[name].classList.toggle("set", Boolean(filters[name].value));
  byId("count").textContent = `${figure(listed.length)} of ${counted(calls.length, "call")}`;
  rows.style.height = `${listed.length * ROW_PX}px`;
  rows.replaceChildren();
  drawn.clear();
  scroller.scrollTop = 0;
  choose(listed[0] ?? null);
}

function drawRows() {
  const first = Math.max(0, Math.floor(scroller.scrollTop / ROW_PX) - SPARE_ROWS);
  const last = Math.min(listed.length, first + Math.ceil(innerHeight / ROW_PX) + 2 * SPARE_ROWS);
  for (const [place, row] of drawn)
    if (place < first || place >= last) drawn.delete(place) && row.remove();
  // From the last to the first, so that each new row goes before its successor in the tab order.
  for (let place = last - 1; place >= first; place--) {
    const call = listed[place];
    if (!drawn.has(place)) {
      drawn.set(place, rows.insertBefore(rowOf(call), drawn.get(place + 1) ?? null));
      drawn.get(place).style.top = `${place * ROW_PX}px`;
    }
    const [row, mark] = [drawn.get(place), marks[call.key]];
    row.ariaCurrent = call === chosen ? "true" : null;
    row.lastChild.replaceChildren(mark ? tag(mark === "right" ? "good" : "bad", `Marked ${mark}`) : "");
  }
}

function rowOf(call) {
  const open = () => {
    choose(call);
    byId("actions").scrollIntoView({ block: "nearest" });
  };
  return button(
    call.standing,
    open,
    make("b", "", theirs(title(call))),
    make("span", "hint", call.day && `${dayName(call.day, SHORT)}, ${call.time}`),
    make("span", "hint", call.cause ?? STANDINGS[call.standing]),
    make("span"),
  );
}

function choose(call) {
  chosen = call;
  const top = listed.indexOf(call) * ROW_PX;
  if (call) scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + ROW_PX - scroller.clientHeight));
  const nothing = calls.length ? "Change the search or the filters." : "None could be read from the files given.";
  byId("call").replaceChildren(...(call ? callView(call) : [empty("No calls here", nothing)]));
  byId("call").scrollTop = 0;
  drawMarks();
}

function step(by) {
  choose(listed[listed.indexOf(chosen) + by] ?? chosen);
}

function nextDoubtful() {
  const after = listed.indexOf(chosen) + 1;
  const onward = [...listed.slice(after), ...listed.slice(0, Math.max(0, after - 1))];
  return onward.find((call) => isDoubtful(call) && !marks[call.key]);
}

// One call

function callView(call) {
  const { day, time, party, amount, name } = call.terms;
  const said = (flag) => (flag === null ? "Not known" : flag ? "Yes" : "No");
  const particulars = [
    ["Goal", call.goal, "whole"],
    ["Request", call.commitment && call.commitment[0].toUpperCase() + call.commitment.slice(1)],
    ["Day", dayName(day)],
    ["Time", time],
    ["Party", party && String(party)],
    ["Amount", amount],
    ["Name", name],
    ["Code or message", call.artifact],
    ["Claimed as a success", call.claimed === null ? "No claim" : said(call.claimed)],
    ["Said to be done", said(call.happened)],
    ["The other side", `${counterparts[call.counterpart]}, ${Math.round(100 * call.confidence)}%`],
  ]
    .filter(([, value]) => value)
    .map(([term, value, wide]) => make("div", wide, make("dt", "", term), make("dd", "", theirs(value))));
  const when = call.day && `${dayName(call.day)}, ${call.time}`;
  const way = call.direction === "inbound" ? "Incoming" : "Outgoing";
  const reasons = call.reasons.filter((reason) => !/^turn \d+: "/.test(reason));
  const turns = turnsView(call);
  return [
    make(
      "div",
      "",
      make("h2", "", theirs(title(call))),
      make("p", "hint", theirs(joined(way, call.number, when, call.assistant))),
    ),
    make(
      "div",
      `ruling ${call.standing}`,
      make(
        "div",
        "bar",
        make("div", "", make("strong", "", STANDINGS[call.standing])),
        call.record && tag(call.record, `Record ${call.record}`),
        tag(call.label, labels[call.label]),
      ),
      ...reasons.map((reason) => make("p", "", theirs(reason))),
    ),
    make("dl", "particulars", ...particulars),
    call.sound && soundView(call, turns),
    timeline(call, turns),
    turns,
    make("p", "hint", theirs(joined(call.id, call.source))),
  ].filter(Boolean);
}

// The turn that is being spoken is marked, and a turn's time plays from there.
function soundView(call, turns) {
  const sound = Object.assign(document.createElement("audio"), { src: call.sound, controls: true, ariaLabel: "The recording" });
  const rows = [...turns.querySelectorAll(".turn")];
  sound.ontimeupdate = () => {
    const spoken = call.turns.findLastIndex(([, , start]) => start <= sound.currentTime);
    rows.forEach((row, place) => row.classList.toggle("spoken", place === spoken));
  };
  rows.forEach((row, place) => {
    const jump = Object.assign(make("button", "", row.querySelector("time").textContent), { type: "button", title: "Play from here" });
    jump.onclick = () => {
      sound.currentTime = call.turns[place][2];
      sound.play();
    };
    row.querySelector("time").replaceChildren(jump);
  });
  return sound;
}

function turnsView(call) {
  const tools = Map.groupBy(call.tools, (tool) => Math.min(tool.after ?? Infinity, call.turns.length));
  const view = make("ol", "turns");
  const addTools = (place) => tools.get(place)?.forEach((tool) => view.append(toolView(tool, call)));
  call.turns.forEach(([speaker, words, start, , interrupted], place) => {
    const rests = place === call.restsOn;
    addTools(place);
    view.append(
      make(
        "li",
        `turn ${speaker}${rests ? " rests" : ""}`,
        make("span", "", place + 1),
        make("b", "", SPEAKERS[speaker]),
        make("p", "", highlighted(words), interrupted && " —", rests && make("em", "", "The verdict rests on this")),
        start !== null && make("time", "", minutes(Math.max(0, start))),
      ),
    );
  });
  addTools(call.turns.length);
  return view.children.length ? view : empty("Nothing was said", "The export has no turns for this call.");
}

function toolView({ name, succeeded, arguments: given, result }, call) {
  const tone = succeeded ? "good" : call.reasons[0].includes(name) ? "bad" : "plain";
  const line = (lead, words) => words && make("p", "", lead, make("code", "", theirs(words)));
  const heading = make("div", "bar", make("code", "", theirs(name)), tag(tone, succeeded ? "Succeeded" : "No success shown"));
  return make("li", `tool ${tone}`, make("span"), make("b", "", "Tool"), make("div", "", heading, line("Given ", given), line("Returned ", result)));
}

function highlighted(words) {
  const wanted = sought().map((word) => word.replace(/[^\p{L}\p{N}]/gu, "\\$&"));
  if (!wanted.length) return theirs(words);
  const view = make("bdi");
  words.split(new RegExp(`(${wanted.join("|")})`, "i")).forEach((part, n) => view.append(n % 2 ? make("mark", "", part) : part));
  return view;
}

function timeline(call, turns) {
  if (call.turns.length < 2 || call.turns.some((turn) => turn[2] === null)) return null;
  const ends = call.turns.map(([, words, start, end]) => end ?? start + words.split(" ").length * SECONDS_A_WORD);
  const length = ends.reduce((a, b) => Math.max(a, b), 1);
  const view = make("div", "timeline");
  view.ariaHidden = "true";
  call.turns.forEach(([speaker, words, start], place) => {
    const span = { left: `${(100 * Math.max(0, start)) / length}%`, width: `${(100 * (ends[place] - start)) / length}%` };
    const onclick = () => turns.querySelectorAll(".turn")[place].scrollIntoView({ block: "center" });
    view.append(Object.assign(block(speaker + (place === call.restsOn ? " rests" : ""), span), { title: words, onclick }));
  });
  return view;
}

// Marks

function complain(words) {
  byId("trouble").hidden = !words;
  byId("trouble").textContent = words;
}

async function loadMarks() {
  try {
    if (served) marks = await (await fetch("marks")).json();
    else
      for (const [name, mark] of Object.entries(localStorage))
        if (name.startsWith(STORED)) marks[name.slice(STORED.length)] = mark;
  } catch {
    complain("Earlier marks could not be read.");
  }
}

let saving = Promise.resolve();

// A mark is shown only once it is kept, and marks are kept in the order in which they were made.
function setMark(pressed) {
  const key = chosen?.key;
  saving = saving.then(async () => {
    if (!key) return;
    const mark = marks[key] === pressed ? null : pressed;
    try {
      if (served) {
        const reply = await fetch("marks", { method: "POST", body: JSON.stringify({ key, mark }) });
        if (!reply.ok) throw new Error(reply.statusText);
      } else if (mark) localStorage.setItem(STORED + key, mark);
      else localStorage.removeItem(STORED + key);
    } catch {
      const why = served ? "Is `offhook judge --open` still running, and can it write its file?" : "This browser stores nothing for a file: use `offhook judge --open`.";
      return complain(`That mark was not saved. ${why}`);
    }
    marks[key] = mark;
    complain("");
    drawMarks();
  });
}

function accuracyOf(some) {
  const marked = some.filter((call) => marks[call.key]);
  return [marked.filter((call) => marks[call.key] === "right").length, marked.length];
}

// Wilson's 95% interval.
function likelyRange(right, marked) {
  const z = 1.96;
  const reach = z * Math.sqrt((right * (marked - right)) / marked + (z * z) / 4);
  const edge = (sign) => Math.round((100 * (right + (z * z) / 2 + sign * reach)) / (marked + z * z));
  return `${edge(-1)}% to ${edge(1)}%`;
}

function drawMarks() {
  for (const each of document.querySelectorAll("[data-mark]")) {
    each.disabled = !chosen;
    each.ariaPressed = String(Boolean(chosen) && marks[chosen.key] === each.dataset.mark);
  }
  byId("next").disabled = !nextDoubtful();
  const [right, marked] = accuracyOf(calls);
  byId("save-marks").disabled = !marked;
  byId("accuracy").replaceChildren(
    ...tile("Verdicts that you marked right", marked ? percent(right, marked) : "–", marked ? `${figure(right)} of ${figure(marked)}` : "none marked yet"),
  );
  drawRows();
}

// The summary

function tile(heading, big, small) {
  return [make("span", "eyebrow", heading), make("span", "figure", big, make("small", "", small))];
}

function totals(groupOf = () => "") {
  const groups = new Map();
  for (const [day, assistant, standing, cause, count] of tallies) {
    const name = groupOf({ day, assistant, cause });
    if (!groups.has(name)) groups.set(name, { name, holds: 0, unbacked: 0, unclaimed: 0, quiet: 0, claims: 0 });
    const group = groups.get(name);
    group[standing] += count;
    group.claims = group.holds + group.unbacked;
  }
  return [...groups.values()];
}

function drawHeadline() {
  const [{ holds = 0, unbacked = 0, unclaimed = 0, claims = 0 } = {}] = totals();
  byId("holding").append(
    ...tile("Claims that hold", claims ? percent(holds, claims) : "–", claims ? `${figure(holds)} of ${figure(claims)}` : "no call claims success"),
    share(claims, { good: holds, bad: unbacked }),
  );
  for (const [show, count] of Object.entries({ unbacked, unclaimed })) {
    const card = document.querySelector(`[data-show=${show}]`);
    card.append(...tile(STANDINGS[show], figure(count), count === 1 ? "call" : "calls"));
    card.onclick = () => showOnly({ show });
  }
}

function showOnly(wanted) {
  const sort = filters.sort.value;
  form.reset();
  for (const [name, value] of Object.entries({ sort, ...wanted })) filters[name].value = value;
  location.hash = "calls";
  showView();
  list();
}

// Days, or months where there are too many, as the first and last day of each.
const days = [...new Set(tallies.map(([day]) => day).filter(Boolean))].sort();
const byMonth = days.length > MAX_COLUMNS && days[0].slice(0, 7) !== days.at(-1).slice(0, 7);
const periodOf = (day) => day && (byMonth ? `${day.slice(0, 7)}-01/${day.slice(0, 7)}-31` : day);
const MONTH = dates({ month: "short", year: "2-digit" });
const periodName = (period, style) => dayName(period.slice(0, 10), byMonth ? MONTH : style);

function dayChart() {
  const periods = totals(({ day }) => periodOf(day)).filter(({ name, claims }) => name && claims);
  if (!periods.length) return empty("No dates", "No claimed call says when it was made.");
  const most = Math.max(...periods.map(({ claims }) => claims));
  const column = ({ name, holds, unbacked, claims }) => {
    const parts = Object.entries({ bad: unbacked, good: holds }).filter(([, count]) => count);
    const stack = parts.map(([tone, count]) => block(tone, { height: `${(88 * count) / most}%` }));
    const view = button("", () => showOnly({ day: name }), make("span", "", percent(holds, claims), ...stack), periodName(name, SHORT));
    view.title = `${periodName(name)}: ${figure(holds)} of ${figure(claims)} hold`;
    return view;
  };
  return make("div", "columns", ...periods.sort((a, b) => later(a.name, b.name)).map(column));
}

function ranking(field, size, describe, parts, nothing) {
  const groups = totals((tally) => tally[field]).filter((group) => group.name && size(group));
  if (!groups.length) return empty(...nothing);
  groups.sort((a, b) => size(b) - size(a));
  const bar = (group) =>
    button("", () => showOnly({ [field]: group.name }), theirs(group.name), make("span", "hint", describe(group)), share(size(groups[0]), parts(group)));
  const more = groups.length > MAX_RANKED && make("p", "hint", `The list's filter has ${figure(groups.length - MAX_RANKED)} more.`);
  return make("div", "ranking", ...groups.slice(0, MAX_RANKED).map(bar), more);
}

function markTable() {
  if (!accuracyOf(calls)[1]) return [empty("No marks yet", "Mark some verdicts right or wrong, and this shows how far to trust the judge on your own calls.")];
  const line = (cell, ...words) => make("tr", "", ...words.map((each) => make(cell, "", each)));
  const lines = Object.entries(STANDINGS).flatMap(([standing, name]) => {
    const [right, marked] = accuracyOf(calls.filter((call) => call.standing === standing));
    return marked ? line("td", name, `${figure(right)} of ${figure(marked)}`, likelyRange(right, marked)) : [];
  });
  const caution = "These hold for the other calls only if you marked a fair sample. Mark some calls that count, too: a wrong one there is a lost booking.";
  return [make("table", "", line("th", "Verdict", "Right", "Likely range (95%)"), ...lines), make("p", "hint", caution)];
}

function drawSummary() {
  byId("by-day").replaceChildren(dayChart());
  byId("by-cause").replaceChildren(
    ranking("cause", (g) => g.unbacked, (g) => figure(g.unbacked), (g) => ({ bad: g.unbacked }), ["No causes", "No claim failed."]),
  );
  byId("by-assistant").replaceChildren(
    ranking(
      "assistant",
      (g) => g.claims,
      (g) => `${percent(g.holds, g.claims)} · ${figure(g.holds)} of ${figure(g.claims)}`,
      (g) => ({ good: g.holds, bad: g.unbacked }),
      ["No assistants", "No claimed call names its assistant."],
    ),
  );
  byId("by-mark").replaceChildren(...markTable());
}

function showView() {
  const view = location.hash === "#summary" ? "summary" : "calls";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
    byId(`view-${link.hash.slice(1)}`).hidden = !link.ariaCurrent;
  }
  if (view === "summary") drawSummary();
  else drawRows();
}

// Downloads

// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
const cell = (value) => `"${String(value ?? "").trim().replace(/^[=+\-@]/, "'$&").replaceAll('"', '""')}"`;

function download(name, some) {
  const table = [
    ["id", "number", "name", "called", "request", "day", "time", "party", "label", "done", "record", "reason", "mark", "source"],
    ...some.map((call) => [
      ...[call.id, call.number, call.terms.name, call.began, call.commitment],
      ...[call.terms.day, call.terms.time, call.terms.party, call.label, call.standing === "holds"],
      ...[call.record, call.reasons[0], marks[call.key], call.source],
    ]),
  ];
  const text = `\ufeff${table.map((line) => line.map(cell).join(",")).join("\r\n")}\r\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  Object.assign(make("a"), { href, download: name }).click();
}

// Whoever may believe in a booking that is not there: a mark of "wrong" turns the verdict round.
function needsCallingBack(call) {
  if (marks[call.key] === "wrong") return call.standing === "holds";
  return call.standing === "unbacked" || (call.standing === "unclaimed" && call.record !== "found");
}

// Start

for (const call of calls) Object.assign(call, { began: began(call), booked: booked(call) });
const options = {
  cause: totals(({ cause }) => cause).map(({ name }) => [name, name]),
  assistant: totals(({ assistant }) => assistant).map(({ name }) => [name, name]),
  day: [...new Set(days.map(periodOf))].map((period) => [periodName(period), period]),
};
for (const [name, choices] of Object.entries(options)) {
  const given = choices.filter(([, value]) => value).sort((a, b) => later(a[1], b[1]));
  for (const choice of given) filters[name].add(new Option(...choice));
  filters[name].hidden = !given.length;
}
if (!calls.some(isDoubtful)) filters.show.value = "all";

const KEYS = {
  r: () => setMark("right"),
  w: () => setMark("wrong"),
  n: () => choose(nextDoubtful() ?? chosen),
  j: () => step(1),
  k: () => step(-1),
  "/": () => filters.search.focus(),
};
onkeydown = (event) => {
  const isTyping = event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey;
  if (isTyping || byId("view-calls").hidden || !Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key]();
};
for (const each of document.querySelectorAll("[data-mark]")) each.onclick = () => setMark(each.dataset.mark);
byId("next").onclick = KEYS.n;
byId("save-marks").onclick = () => download("marks.csv", calls.filter((call) => marks[call.key]));
byId("save-callbacks").onclick = () => download("call-back.csv", calls.filter(needsCallingBack).sort(ORDERS.soonest));
form.oninput = list;
form.onsubmit = (event) => event.preventDefault();
scroller.onscroll = onresize = drawRows;
onhashchange = showView;

await loadMarks();
drawHeadline();
list();
showView();

// The first search would otherwise stop to fold every call's words.
(function prepareSearch(from) {
  calls.slice(from, from + 200).forEach(searchable);
  if (from < calls.length) setTimeout(prepareSearch, 0, from + 200);
})(0);

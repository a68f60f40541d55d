// The calendar reads without this. It adds the date picker's jump, and choosing a time by pointing.
const SNAP_MINUTES = 15;
const grid = document.querySelector(".grid-scroll");
const ghost = document.querySelector(".ghost");
const form = document.querySelector("form#booking, form#block");

// A year that is still being typed is a valid date too, so the keyboard waits for Enter.
let typing = false;
addEventListener("keydown", () => (typing = true));
addEventListener("pointerdown", () => (typing = false));
addEventListener("change", ({ target }) => target.matches(".picker input") && target.value && !typing && target.form.submit());

function slotAt(event) {
  const column = event.target.closest?.("svg.column");
  if (!column || event.target.closest("a")) return null;
  const { first, pixelsAnHour, zone } = column.parentNode.dataset;
  const box = column.getBoundingClientRect();
  const step = SNAP_MINUTES * 60;
  const second = Math.floor((Number(first) + ((event.clientY - box.top) * 3600) / pixelsAnHour) / step) * step;
  const time = new Date(second * 1000).toLocaleTimeString("en-GB", { timeZone: zone, timeStyle: "short" });
  return { column, box, time, top: box.top + ((second - first) * pixelsAnHour) / 3600 };
}

function point(slot) {
  ghost.hidden = !slot;
  if (!slot) return;
  const frame = grid.getBoundingClientRect();
  ghost.textContent = slot.time;
  ghost.style.top = `${slot.top - frame.top + grid.scrollTop}px`;
  ghost.style.left = `${slot.box.left - frame.left + grid.scrollLeft}px`;
  ghost.style.width = `${slot.box.width}px`;
}

function choose({ column, time }) {
  const chosen = { day: column.parentNode.dataset.day, start: time, provider: column.dataset.provider };
  if (!form) return location.assign(`?${new URLSearchParams({ ...chosen, new: "booking", view: grid.dataset.view })}`);
  for (const [name, value] of Object.entries(chosen)) if (form.elements[name]) form.elements[name].value = value;
  form.elements.start.focus();
}

if (ghost) {
  grid.onpointermove = (event) => point(event.pointerType === "mouse" && slotAt(event));
  grid.onpointerleave = () => point(null);
  grid.onclick = (event) => slotAt(event) && choose(slotAt(event));
}

const focus = grid && (grid.querySelector("[aria-current]") ?? grid.querySelector(".now"));
if (focus) {
  const [frame, box] = [grid, focus].map((each) => each.getBoundingClientRect());
  grid.scrollTo(box.right > frame.right ? box.left - frame.left - frame.width / 2 : 0, box.top - frame.top - frame.height / 3);
}

// A replay reads without this. It adds playback.
const MAX_DRIFT = 0.25; // seconds between the sound and the words
const minutes = (s) => `${Math.floor(s / 60)}:${String(Math.floor(s % 60)).padStart(2, "0")}`;

function player(root) {
  const length = Number(root.dataset.seconds);
  const [button, slider, clock, speed] = root.querySelector(".transport").children;
  const marks = all("[data-at]", root);
  const panels = all(".detection", root).map((panel) => [panel, JSON.parse(panel.dataset.readings)]);
  let now = length;
  let frame = null;

  function show(second) {
    now = Math.min(length, Math.max(0, second));
    slider.value = now;
    slider.ariaValueText = clock.firstChild.textContent = minutes(now);
    for (const head of all(".head", root))
      for (const end of ["x1", "x2"]) head.setAttribute(end, `${(100 * now) / length}%`);
    for (const mark of marks) mark.classList.toggle("ahead", mark.dataset.at > now);
    for (const log of all(".log", root)) {
      const latest = [...log.children].findLast((row) => row.dataset.at <= now);
      for (const row of log.children) row.classList.toggle("now", row === latest && now < length);
    }
    for (const [panel, readings] of panels) {
      const odds = readings.findLast(([at]) => at <= now)?.[1] ?? {};
      for (const row of panel.children) {
        const share = odds[row.className];
        row.querySelector("meter").value = share ?? 0;
        row.querySelector("output").value = share === undefined ? "–" : `${Math.round(100 * share)}%`;
      }
    }
  }

  function keepSoundInStep(playing) {
    for (const sound of all("audio", root)) {
      const at = now - sound.dataset.from;
      if (!playing || at < 0 || at >= sound.duration) sound.pause();
      else {
        sound.playbackRate = speed.value;
        if (!sound.seeking && Math.abs(sound.currentTime - at) > MAX_DRIFT * speed.value) sound.currentTime = at;
        if (sound.paused) sound.play().catch(() => {}); // the words go on without it
      }
    }
  }

  function pause() {
    keepSoundInStep(false);
    cancelAnimationFrame(frame);
    frame = null;
    button.textContent = "Play";
  }

  function play() {
    let before = performance.now();
    const step = (time) => {
      show(now + (Math.max(0, time - before) / 1000) * speed.value);
      before = time;
      keepSoundInStep(true);
      if (now < length) frame = requestAnimationFrame(step);
      else pause();
    };
    if (now >= length) show(0);
    button.textContent = "Pause";
    frame = requestAnimationFrame(step);
  }

  button.onclick = () => (frame === null ? play() : pause());
  slider.oninput = () => show(slider.valueAsNumber);
  for (const jump of all(".log button", root))
    jump.onclick = () => show(Number(jump.parentNode.dataset.at));
  for (const lanes of all(".lanes > svg", root))
    lanes.onpointerdown = lanes.onpointermove = (event) => {
      const { left, width } = lanes.getBoundingClientRect();
      if (event.buttons === 1) show((length * (event.clientX - left)) / width);
    };
}

for (const button of all("[data-print]")) button.onclick = () => print();
for (const input of all("[data-select]")) input.onfocus = () => input.select();
all(".replay").forEach(player);

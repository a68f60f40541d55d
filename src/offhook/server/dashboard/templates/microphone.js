// A call from this browser: the microphone goes out as telephone audio, and the reply is played.
const LINE_HZ = 8000;
const LINE_TOP_HZ = 3400;
const FULL_SCALE = 32767;

function sendSound(audio, microphone, socket) {
  // A worklet would need a script of its own, which the page's policy does not allow.
  const tap = audio.createScriptProcessor(1024, 1, 1);
  const filter = () => new BiquadFilterNode(audio, { frequency: LINE_TOP_HZ });
  const steps = [audio.createMediaStreamSource(microphone), filter(), filter(), filter(), tap, audio.destination];
  steps.reduce((from, to) => from.connect(to));
  let at = 0;
  tap.onaudioprocess = ({ inputBuffer }) => {
    const input = inputBuffer.getChannelData(0);
    const line = [];
    for (; at < input.length; at += audio.sampleRate / LINE_HZ) line.push(input[Math.floor(at)]);
    at -= input.length;
    const samples = Int16Array.from(line, (level) => Math.max(-1, Math.min(1, level)) * FULL_SCALE);
    if (socket.readyState === WebSocket.OPEN) socket.send(btoa(String.fromCharCode(...new Uint8Array(samples.buffer))));
  };
}

function speaker(audio) {
  const playing = new Set();
  let until = 0;
  return {
    play(sound) {
      const samples = new Int16Array(Uint8Array.from(atob(sound), (byte) => byte.charCodeAt(0)).buffer);
      const buffer = new AudioBuffer({ length: samples.length, sampleRate: LINE_HZ });
      buffer.copyToChannel(Float32Array.from(samples, (sample) => sample / FULL_SCALE), 0);
      const source = new AudioBufferSourceNode(audio, { buffer });
      source.connect(audio.destination);
      source.onended = () => playing.delete(source);
      until = Math.max(until, audio.currentTime);
      source.start(until);
      until += buffer.duration;
      playing.add(source);
    },
    stop() {
      playing.forEach((source) => source.stop());
      until = 0;
    },
  };
}

function telephone(root) {
  const [button, status, log] = ["button", "[role=status]", ".log"].map((part) => root.querySelector(part));

  function write(who, text) {
    const [row, ...cells] = ["li", "span", "b", "p"].map((tag) => document.createElement(tag));
    row.className = `speech ${who}`;
    cells[1].textContent = who === "us" ? "Desk" : "You";
    cells[2].textContent = text;
    row.append(...cells);
    log.append(row);
    log.parentNode.hidden = false;
  }

  async function call() {
    let microphone;
    button.onclick = null;
    try {
      microphone = await navigator.mediaDevices.getUserMedia({ audio: { echoCancellation: true } });
    } catch {
      button.onclick = call;
      status.textContent = "There is no microphone to use. Allow it in the browser, on an https:// or localhost address.";
      return;
    }
    const audio = new AudioContext();
    const ear = speaker(audio);
    const socket = new WebSocket(new URL(root.dataset.socket, location.href.replace("http", "ws")), `t${root.dataset.token}`);
    let ending = "The call did not connect. Reload the page, and try again.";
    log.replaceChildren();
    status.textContent = "Ringing. The first call may have to download the speech models.";
    button.textContent = "Hang up";
    button.onclick = () => socket.close();
    socket.onopen = () => {
      status.textContent = "Connected. Speak when you like.";
      ending = "The call has ended.";
      sendSound(audio, microphone, socket);
    };
    socket.onmessage = ({ data }) => {
      const news = JSON.parse(data);
      if (news.sound) ear.play(news.sound);
      if (news.stop) ear.stop();
      if (news.text) write(news.speaker, news.text);
      ending = news.problem ?? ending;
    };
    socket.onclose = () => {
      microphone.getTracks().forEach((track) => track.stop());
      audio.close();
      status.textContent = ending;
      button.textContent = "Call";
      button.onclick = call;
    };
  }

  button.onclick = call;
}

all("#microphone").forEach(telephone);

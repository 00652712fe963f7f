// Runs in the browser, after xterm.js and its addons.
const INPUT_CHUNK = 64 * 1024;
const [holder, state, viewers] = ["terminal", "state", "viewers"].map((id) => document.getElementById(id));

const terminal = new Terminal({
  allowProposedApi: true,
  fontFamily: 'ui-monospace, "SF Mono", Menlo, "Cascadia Mono", "DejaVu Sans Mono", monospace',
  fontSize: 14,
  scrollback: 5000,
  theme: { background: "#0f1117", foreground: "#d8dce6", cursor: "#a99bff", selectionBackground: "#39406b" },
});
const fit = new FitAddon.FitAddon();
terminal.loadAddon(fit);
terminal.loadAddon(new Unicode11Addon.Unicode11Addon());
terminal.unicode.activeVersion = "11";
terminal.open(holder);
terminal.focus();

const token = new URLSearchParams(location.search).get("token");
const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}${holder.dataset.socket}?token=${token}`);
socket.binaryType = "arraybuffer";

function send(frame) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(frame));
}

/** Says what would fit. The engine answers with the size that suits every viewer. */
function offerSize(type) {
  const size = fit.proposeDimensions();
  if (size?.cols && size.rows) send({ type, ...size });
}

function showEnded(text) {
  if (state.className === "ended") return;
  Object.assign(state, { className: "ended", textContent: text });
  viewers.textContent = "";
  terminal.options.disableStdin = true;
  terminal.write("\x1b[?25l");
}

function control(frame) {
  if (frame.type === "size") {
    // Output that came before it was meant for the old size.
    terminal.write("", () => terminal.resize(frame.cols, frame.rows));
    viewers.textContent = frame.viewers > 1 ? `${frame.viewers} watching` : "";
  } else if (frame.type === "exit") {
    showEnded(frame.exitCode ? `exited with code ${frame.exitCode}` : frame.reason);
  }
}

socket.onopen = () => {
  Object.assign(state, { className: "running", textContent: "running" });
  offerSize("init");
};
socket.onmessage = ({ data }) =>
  typeof data === "string" ? control(JSON.parse(data)) : terminal.write(new Uint8Array(data));
socket.onclose = () => showEnded("disconnected");

terminal.onData((text) => {
  for (const data of text.match(new RegExp(`.{1,${INPUT_CHUNK}}`, "gsu")) ?? []) send({ type: "input", data });
});
new ResizeObserver(() => offerSize("resize")).observe(holder);

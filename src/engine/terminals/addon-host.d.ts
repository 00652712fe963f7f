export type { IMarker, ITerminalAddon, Terminal } from "@xterm/headless";

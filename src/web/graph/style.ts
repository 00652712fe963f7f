export const GRAPH_STYLE = `
:root { --busy: light-dark(#0969da, #58a6ff) }
h1, summary, p { overflow-wrap: anywhere } td, th { vertical-align: top } td p { margin: 0; white-space: pre-wrap }
.picture { overflow-x: auto; margin: 1.5rem 0 }
.picture svg { display: block; margin: auto; max-width: none; font: 12px ui-monospace, Menlo, Consolas, monospace }
.picture text { fill: CanvasText; white-space: pre } .picture .faint { fill: var(--dim) }
.box { color: var(--dim) } .box > rect { stroke: currentColor; stroke-width: 1.5; fill: color-mix(in srgb, currentColor 9%, Canvas) }
.box.flow > rect { fill: none; stroke-dasharray: 6 4 } .box.start > rect { fill: currentColor }
.box.finish, .box.finished, .mark.finished { color: var(--good) } .box.stop, .box.failed { color: var(--bad) }
.box.gate, .box.waiting, .box.interrupted { color: var(--odd) } .box.running, .mark.running { color: var(--busy) }
.box.gate.finished { color: var(--good) } .unreached { opacity: .7 }
.arrow path { fill: none; stroke: var(--dim); stroke-width: 1.3; marker-end: url(#head) } #head { fill: var(--dim) }
.arrow.loop path, .arrow.delegate path, .arrow.analyze path { stroke-dasharray: 6 4 }
.arrow.taken path { stroke: var(--busy); stroke-width: 2.4; marker-end: url(#taken-head) } #taken-head { fill: var(--busy) }
.arrow rect { fill: Canvas } .arrow.taken .name { fill: var(--busy) }
`;

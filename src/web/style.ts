// The look of every page: the dashboard, the terminal, and the offline reports.

export const THEME = `
:root { color-scheme: light dark;
  --page: light-dark(#f7f7f9, #0f1117); --card: light-dark(#fff, #161923); --well: light-dark(#f1f2f5, #1e2230);
  --ink: light-dark(#1b1d26, #e2e5ee); --dim: light-dark(#565d6d, #9ba3b6); --rule: light-dark(#e0e2e9, #292e3d);
  --accent: light-dark(#5538d6, #b0a3ff); --good: light-dark(#116932, #56d094); --bad: light-dark(#b81f2b, #ff8c88);
  --odd: light-dark(#7d5200, #e3b252); --busy: light-dark(#0a58bd, #79b8ff);
  --sans: system-ui, -apple-system, "Segoe UI", Roboto, sans-serif;
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace }
`;

/** For the markup that the dashboard and the offline pages share. */
export const PARTS_STYLE = `
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .45rem .6rem; border-bottom: 1px solid var(--rule) }
td p { margin: 0; white-space: pre-wrap } h1, summary, p, td { overflow-wrap: anywhere }
thead th, .dim { color: var(--dim); font-weight: normal } summary { cursor: pointer }
h3 { font-size: .9rem; margin: 1rem 0 .25rem }
.verdict p { margin: .2rem 0 } .verdict { margin-top: 1rem } .verdict p:first-child { font-weight: 600 }
.chart { max-width: 680px; font-size: 12px } .chart > text { fill: var(--dim) } .rule { stroke: var(--rule) } .name { font-weight: 600 }
.mark { display: inline-block; width: 1.6rem; line-height: 1.6rem; margin: 1px; border-radius: 6px; text-align: center;
  text-decoration: none; color: var(--odd); background: color-mix(in srgb, currentColor 12%, transparent) }
.passed, .added { color: var(--good) } .failed, .removed { color: var(--bad) } .hunk { color: var(--dim) }
pre { margin: .25rem 0; padding: .6rem .75rem; border-radius: 8px; background: var(--well); font: 12.5px/1.5 var(--mono);
  white-space: pre-wrap; overflow-wrap: anywhere }
.said { white-space: pre-wrap; overflow-wrap: anywhere; margin: .5rem 0 }
.picture { overflow-x: auto; margin: 1.5rem 0 }
.picture svg { display: block; margin: auto; max-width: none; font: 12px var(--mono) }
.picture text { fill: var(--ink); white-space: pre } .picture .faint { fill: var(--dim) }
.box { color: var(--dim) } .box > rect { stroke: currentColor; stroke-width: 1.5; fill: color-mix(in srgb, currentColor 9%, var(--card)) }
.box.flow > rect { fill: none; stroke-dasharray: 6 4 } .box.start > rect { fill: currentColor }
.box.finish, .box.finished, .mark.finished { color: var(--good) } .box.stop, .box.failed { color: var(--bad) }
.box.gate, .box.waiting, .box.interrupted { color: var(--odd) } .box.running, .mark.running { color: var(--busy) }
.box.gate.finished { color: var(--good) } .unreached { opacity: .7 }
.arrow path { fill: none; stroke: var(--dim); stroke-width: 1.3; marker-end: url(#head) } #head { fill: var(--dim) }
.arrow.loop path, .arrow.delegate path, .arrow.analyze path { stroke-dasharray: 6 4 }
.arrow.taken path { stroke: var(--busy); stroke-width: 2.4; marker-end: url(#taken-head) } #taken-head { fill: var(--busy) }
.arrow rect { fill: var(--card) } .arrow.taken .name { fill: var(--busy) }
`;

export const DOCUMENT_STYLE = `
body { font: 15px/1.5 var(--sans); max-width: 60rem; margin: 2rem auto; padding: 0 1rem; background: var(--card); color: var(--ink) }
h1 { font-size: 1.5rem; margin-bottom: 0 } h2 { font-size: 1.15rem; margin-top: 2rem } th { overflow-wrap: anywhere }
details { border-bottom: 1px solid var(--rule); padding: .35rem 0 } [id] { scroll-margin-top: 3rem }
`;

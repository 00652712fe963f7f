export const STYLE = `
:root { color-scheme: light dark; --rule: #8884; --dim: light-dark(#59636e, #9198a1);
  --good: light-dark(#1a7f37, #3fb950); --bad: light-dark(#cf222e, #f85149); --odd: light-dark(#9a6700, #d29922) }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; margin-bottom: 0 } h2 { font-size: 1.15rem; margin-top: 2rem } h3 { font-size: .9rem; margin: 1rem 0 .25rem }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .35rem .6rem; border-bottom: 1px solid var(--rule); overflow-wrap: anywhere }
thead th, .dim { color: var(--dim); font-weight: normal }
.verdict p { margin: .2rem 0 } .verdict { margin-top: 1rem } .verdict p:first-child { font-weight: 600 }
svg { max-width: 680px; font-size: 12px } svg > text { fill: var(--dim) } .rule { stroke: var(--rule) } .name { font-weight: 600 }
.mark { display: inline-block; width: 1.5rem; margin: 1px; border-radius: 4px; text-align: center; text-decoration: none;
  color: var(--odd); background: color-mix(in srgb, currentColor 15%, transparent) }
.passed, .added { color: var(--good) } .failed, .removed { color: var(--bad) } .hunk { color: var(--dim) }
details { border-bottom: 1px solid var(--rule); padding: .35rem 0 } summary { cursor: pointer }
pre { margin: .25rem 0; padding: .6rem; border-radius: 6px; background: #8881; font-size: 13px; white-space: pre-wrap; overflow-wrap: anywhere }
.said { white-space: pre-wrap; overflow-wrap: anywhere; margin: .5rem 0 } [id] { scroll-margin-top: 3rem }
`;

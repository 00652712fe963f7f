import type { BackendTotals } from "../../api/batch/result.ts";
import { formatCost } from "../../base/format.ts";
import { type Markup, markup } from "../text.ts";

const PLOT = { left: 56, right: 620, top: 16, bottom: 226 };
const LABEL_HEIGHT = 15;
/** Told apart with any kind of colour blindness. */
export const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];

const meanCost = ({ costUsd, totalSuccess, totalFailure }: BackendTotals): number =>
  (costUsd ?? 0) / (totalSuccess + totalFailure);

/** The next 1, 2 or 5 times a power of ten. */
export function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

/** Pass rate, with its interval, against the mean cost of an execution. */
export function passRateAgainstCost(backends: BackendTotals[]): Markup {
  const plotted = backends.filter(({ interval, costUsd }) => interval && costUsd !== null);
  const missing = backends.filter((one) => !plotted.includes(one)).map(({ backendId }) => backendId);
  const note =
    missing.length > 0 && markup`<p class="dim">Not shown, for want of a cost or a verdict: ${missing.join(", ")}.</p>`;
  if (plotted.length === 0) return markup`${note}`;

  const step = roundUp((Math.max(...plotted.map(meanCost)) * 1.2 || 1) / 5);
  const x = (cost: number): number => PLOT.left + ((PLOT.right - PLOT.left) * cost) / (5 * step);
  const y = (rate: number): number => PLOT.bottom - ((PLOT.bottom - PLOT.top) * rate) / 100;
  const rates = [0, 25, 50, 75, 100].map(
    (rate) => markup`<path class="rule" d="M${PLOT.left} ${y(rate)}H${PLOT.right}"/>
      <text x="${PLOT.left - 8}" y="${y(rate) + 4}" text-anchor="end">${rate}%</text>`,
  );
  const costs = [0, 1, 2, 3, 4, 5].map(
    (n) => markup`<text x="${x(n * step)}" y="${PLOT.bottom + 20}" text-anchor="middle">${formatCost(n * step)}</text>`,
  );
  const labels: { across: number; down: number }[] = [];
  const points = plotted.map((backend, index) => {
    const { backendId, successRate, interval } = backend;
    const [across, colour] = [x(meanCost(backend)), COLOURS[index % COLOURS.length]];
    let down = y(successRate) - 6;
    while (labels.some((other) => Math.abs(other.across - across) < 80 && Math.abs(other.down - down) < LABEL_HEIGHT))
      down += LABEL_HEIGHT;
    labels.push({ across, down });
    const [low, high] = [y(interval?.low ?? 0), y(interval?.high ?? 0)];
    return markup`<g fill="${colour}"><path stroke="${colour}" d="M${across} ${low}V${high}m-5 0h10M${across - 5} ${low}h10"/>
      <circle cx="${across}" cy="${y(successRate)}" r="5"/><text class="name" x="${across + 9}" y="${down}">${backendId}</text></g>`;
  });
  return markup`<svg class="chart" viewBox="0 0 680 272" role="img" aria-label="Pass rate against cost">${rates}${costs}${points}
    <text x="${(PLOT.left + PLOT.right) / 2}" y="${PLOT.bottom + 40}" text-anchor="middle">Mean cost of an execution</text></svg>${note}`;
}

// Figures as people read them, on a terminal or a page.

export const formatCount = (count: number): string => String(count).replace(/\B(?=(\d{3})+$)/g, ",");

export const plural = (count: number, noun: string): string => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(1))}s`;
  const seconds = Math.round(ms / 1000);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (hours === 0) return `${minutes}m ${seconds % 60}s`;
  return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

/** A cost that is unknown, or merely small, must not read as free. */
export function formatCost(usd: number | null): string {
  if (usd === null) return "unknown";
  if (usd > 0 && usd < 0.0001) return "<$0.0001";
  return `$${usd.toFixed(usd > 0 && usd < 1 ? 4 : 2)}`;
}

/** Keeps the start and the end of a long text. */
export function clip(text: string, length: number): string {
  if (text.length <= length) return text;
  const kept = `${text.slice(0, length / 2)}\n[${text.length - length} characters left out]\n${text.slice(-length / 2)}`;
  return kept.toWellFormed();
}

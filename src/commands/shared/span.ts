const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export const SPAN = {
  type: "string",
  value: "span",
  format: { pattern: /^[1-9]\d{0,4}[smhd]$/, expected: "a number and s, m, h or d, such as 30d" },
} as const;

export const spanMs = (span: string): number => Number.parseInt(span, 10) * (UNIT_MS[span.slice(-1)] ?? 0);

// Reading the notices that agents give when a subscription has reached its usage limit.

/** What some agents print in the place of an answer, as if they had succeeded. */
const NOTICE =
  /^(Claude (AI )?usage limit reached|You(['’]ve| have) (hit|reached) your [\w -]{0,30}limit|You['’]re out of (extra )?usage|(\d+-hour|Weekly|Session|Opus weekly) limit reached)\b(?! (is|was|now|means|appears|of|on|in|because)\b)[^\n]{0,250}$/i;

const LEAD_IN = String.raw`\b(?:resets?|try again)`;
const EPOCH = /\|(\d{10})\b/;
const TIMESTAMP = /\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)/;
/** Short enough that any span ends on a date that exists. */
const AMOUNT = String.raw`\d{1,7}(?:\.\d{1,12})?`;
const SPAN = new RegExp(`${LEAD_IN} (?:in|after) ((?:~?${AMOUNT} ?[a-z]+,? ?(?:and )?){1,6})`, "i");
const CLOCK = new RegExp(
  String.raw`${LEAD_IN} (?:at |on )?(?:(?<month>[a-z]{3})[a-z]* (?<day>\d\d?)(?:st|nd|rd|th)?,? (?:\d{4},? )?(?:at )?)?` +
    String.raw`(?<hour>\d\d?)(?=:| ?[ap]m)(?::(?<minute>\d\d))?(?: ?(?<half>[ap]m))?(?: \((?<zone>[\w/+-]+)\))?`,
  "i",
);
const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
/** "Resets 3pm", read at five past, does not mean tomorrow. */
const JUST_PASSED_MS = 15 * UNIT_MS.m;

export const isLimitNotice = (answer: string): boolean => NOTICE.test(answer.trim());

function spanMs(span: string): number {
  return [...span.toLowerCase().matchAll(/([\d.]+) ?(ms|[smhd])/g)].reduce(
    (sum, [, count, unit]) => sum + Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS],
    0,
  );
}

/** How far the zone's clocks are ahead of UTC. A zone that is not named or not known is this machine's. */
function offsetMs(time: number, timeZone: string | undefined): number {
  try {
    const shown = new Date(time).toLocaleString("sv", { timeZone });
    return Date.parse(`${shown.replace(" ", "T")}Z`) - Math.floor(time / 1000) * 1000;
  } catch {
    return -new Date(time).getTimezoneOffset() * UNIT_MS.m;
  }
}

function nextClockTime({ month, day, hour, minute, half, zone }: Partial<Record<string, string>>, now: number): number {
  const hours = half ? (Number(hour) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hour);
  const monthIndex = MONTHS.indexOf(month?.toLowerCase() ?? "");
  const today = new Date(now + offsetMs(now, zone));
  const year = today.getUTCFullYear();
  const times = [-1, 0, 1].map((step) => {
    const date = month
      ? Date.UTC(year + step, monthIndex, Number(day))
      : Date.UTC(year, today.getUTCMonth(), today.getUTCDate() + step);
    const wall = date + hours * UNIT_MS.h + Number(minute ?? 0) * UNIT_MS.m;
    return wall - offsetMs(wall - offsetMs(wall, zone), zone);
  });
  // A date that has gone by is a stale notice, not one for next year.
  const earliest = now - (month ? 180 * UNIT_MS.d : JUST_PASSED_MS);
  return month && monthIndex < 0 ? Number.NaN : (times.find((time) => time > earliest) ?? Number.NaN);
}

/** When the text says that the limit resets, in epoch milliseconds. */
export function resetTimeIn(text: string, now: number = Date.now()): number | undefined {
  const span = SPAN.exec(text)?.[1];
  const clock = CLOCK.exec(text)?.groups;
  return (
    Number(EPOCH.exec(text)?.[1]) * 1000 ||
    Date.parse(TIMESTAMP.exec(text)?.[0] ?? "") ||
    (span && spanMs(span) && now + spanMs(span)) ||
    (clock && nextClockTime(clock, now)) ||
    undefined
  );
}

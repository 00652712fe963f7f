import { addMonths, formatDay, parseDay } from "./calendar.js";

const MONTHS = { monthly: 1, quarterly: 3, yearly: 12 };

export function renewals(start, plan, count) {
  return Array.from({ length: count }, (_, at) => formatDay(addMonths(parseDay(start), (at + 1) * MONTHS[plan])));
}

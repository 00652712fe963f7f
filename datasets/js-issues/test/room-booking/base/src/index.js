import { mergeSpans } from "./spans.js";

export function freeSlots(bookings, [opens, closes]) {
  const slots = [];
  let from = opens;
  for (const [start, end] of [...mergeSpans(bookings), [closes, closes]]) {
    const until = Math.min(start, closes);
    if (until > from) slots.push([from, until]);
    from = Math.max(from, end);
  }
  return slots;
}

export const hoursBooked = (bookings) => mergeSpans(bookings).reduce((sum, [start, end]) => sum + end - start, 0);

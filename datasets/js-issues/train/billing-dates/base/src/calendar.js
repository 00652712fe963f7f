export const parseDay = (text) => new Date(`${text}T00:00:00Z`);
export const formatDay = (date) => date.toISOString().slice(0, 10);

export function addMonths(date, months) {
  const moved = new Date(date);
  moved.setUTCMonth(moved.getUTCMonth() + months);
  return moved;
}

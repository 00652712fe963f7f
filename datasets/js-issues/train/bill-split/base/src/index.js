import { allocate } from "./allocate.js";

/** `portions` maps each name to how much they had. A refund is a negative bill. */
export function splitBill(cents, portions) {
  const shares = allocate(cents, Object.values(portions));
  return Object.fromEntries(Object.keys(portions).map((name, at) => [name, shares[at]]));
}

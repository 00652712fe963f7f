import { Bucket } from "./bucket.js";

export function createLimiter(plan) {
  const buckets = new Map();
  return (client, now = Date.now()) => {
    if (!buckets.has(client)) buckets.set(client, new Bucket(plan, now));
    return buckets.get(client).take(now);
  };
}

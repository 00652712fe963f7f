// One thread serves everybody. Bulk work takes it a slice at a time, and other requests get in between the slices.

const SLICE_MS = 2;

const waiting: (() => void)[] = [];
let sliceEndsAt: number | undefined;

function startSlice(): number {
  setImmediate(nextSlice);
  return performance.now() + SLICE_MS;
}

function nextSlice(): void {
  const resume = waiting.shift();
  sliceEndsAt = resume && startSlice();
  resume?.();
}

/** Await it between pieces of bulk work. Once the slice is used up, the caller queues for one of its own. */
export function giveWay(): Promise<void> | undefined {
  sliceEndsAt ??= startSlice();
  return performance.now() < sliceEndsAt ? undefined : new Promise((resume) => waiting.push(resume));
}

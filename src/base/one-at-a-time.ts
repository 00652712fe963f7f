const queues = new Map<string, Promise<unknown>>();

/** Runs `step` after every earlier one with the same key has ended, however that was. */
export function oneAtATime<T>(key: string, step: () => Promise<T>): Promise<T> {
  const result = (queues.get(key) ?? Promise.resolve()).then(step);
  const queue: Promise<unknown> = result.catch(() => {}).then(() => queues.get(key) === queue && queues.delete(key));
  queues.set(key, queue);
  return result;
}

/** Undefined if reading throws, as for a file that is missing or locked, or a process that has ended. */
export function tryRead<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

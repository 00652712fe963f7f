/**
 * Paths of files inside the binary: `guest.js`, and a compressed guest for each embedded platform.
 * The build replaces this module; from source there are none.
 */
export const EMBEDDED: Readonly<Record<string, string | undefined>> = {};

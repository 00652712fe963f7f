/** `npm run test:infra -- --whole` also runs the slow repeats of a test, for which CI has no time. */
export const IS_WHOLE = process.env.TANGLE_TEST_WHOLE === "1";

/** The cases that always run, and those that only the whole run adds. */
export const cases = <Case>(always: Case[], more: Case[]): Case[] => (IS_WHOLE ? [...always, ...more] : always);

// Plain constants, apart from the schemas so that help loads no validator.

/** Of a fleet, a machine, an agent or a saved profile. */
export const FLEET_ID = {
  pattern: /^[A-Za-z0-9][\w.-]{0,63}$/,
  expected: "1 to 64 letters, digits or ._- and start with a letter or digit",
};

export const FLEET_ACTIONS = ["list", "create", "delete", "exec", "prompt", "read", "write"] as const;
export type FleetAction = (typeof FLEET_ACTIONS)[number];

export const FLEET_LIMITS = { machines: 1000, concurrent: 64, execTimeoutMs: 600_000, tokenMinutes: 720 } as const;

/** How many machines are started, removed or restored at once, unless the user says. */
export const FLEET_CONCURRENCY = 8;

export const newFleetId = (): string => `fleet-${crypto.randomUUID().slice(0, 8)}`;
export const workerId = (index: number): string => `worker-${index}`;

/** As a part of a URL, any other would name another route. */
export const isFleetId = (id: string): boolean => FLEET_ID.pattern.test(id) && id !== "capabilities";

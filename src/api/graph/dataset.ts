// What `graph dataset` prints with --json.

export interface Flaw {
  reason: string;
  /** The end of the output that shows it. */
  output?: string;
}

/** A commit or a case that was looked at. With no flaw it is fit to measure on. */
export interface Finding {
  id: string;
  subject?: string;
  split?: string;
  flaw?: Flaw;
}

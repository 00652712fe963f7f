import type { SeatSpec } from "../../formats/graph/graph.ts";
import { type Case, digestOf, type MeasurementSpec } from "../../graph/measurement.ts";

export interface Replay {
  /** Names its result, its run and its evidence. Equal replays have the same. */
  key: string;
  arm: MeasurementSpec["arms"][number];
  case: Case;
  /** The case's place among the cases. */
  position: number;
  rep: number;
  seat?: SeatSpec;
}

/**
 * Case by case, with the arms taking turns to go first, so that a provider's bad hour falls on all alike.
 * Seats are dealt to each rep of a case and not to each arm, or an arm's lead could be its seat's.
 */
export function schedule({ arms, cases, reps, seats }: MeasurementSpec): Replay[] {
  return cases.flatMap((replayed, position) =>
    Array.from({ length: reps }, (_, at) => at + 1).flatMap((rep) => {
      const round = position + rep - 1;
      const seat = seats[round % seats.length];
      const first = round % arms.length;
      return [...arms.slice(first), ...arms.slice(0, first)].map((arm) => {
        return { key: digestOf([arm.id, replayed.digest, rep, seat]), arm, case: replayed, position, rep, seat };
      });
    }),
  );
}

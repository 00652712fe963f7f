// Where a run's visits and routes fall on its graph's outline.
import type { Arrow, Box } from "../../api/graph/outline.ts";
import type { GraphReport, VisitReport } from "../../api/graph/report.ts";

export interface Progress {
  visitsTo(box: Box): VisitReport[];
  timesTaken(box: Box, arrow: Arrow): number;
  /** The id of the element with the visit's details. */
  anchorOf(visit: VisitReport): string;
}

export function progressOf({ visits, traversals }: GraphReport): Progress {
  const places = new Map(visits.map((visit, index) => [visit, index]));
  const byPath = Map.groupBy(visits, ({ id }) => id.replace(/#\d+(\[\d+\])?(?=\/|$)/g, ""));
  const visitsTo = (box: Box): VisitReport[] => box.inner?.flatMap(visitsTo) ?? byPath.get(box.path) ?? [];
  return {
    visitsTo,
    anchorOf: (visit) => `visit-${places.get(visit)}`,
    timesTaken(box, { kind, edge }) {
      const own = visitsTo(box);
      if (kind === "collect") {
        const settled = (visit: VisitReport): boolean => visit.status === "finished" || visit.status === "failed";
        const maps = Map.groupBy(own, ({ item }) => item?.replace(/\[\d+\]$/, ""));
        return [...maps.values()].filter((items) => items.every(settled)).length;
      }
      // The report counts only the outermost flow's edges.
      return box.path === box.id ? (traversals[edge] ?? 0) : own.filter(({ route }) => route?.edge === edge).length;
    },
  };
}

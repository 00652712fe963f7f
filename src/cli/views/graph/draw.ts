// A graph in a terminal: a column of boxes, with routes that skip ahead on its left and loops on its right.

import {
  type Arrow,
  arrowTarget,
  type Box,
  describeBudget,
  describeCheck,
  markBreaks,
  outline,
} from "../../../api/graph/outline.ts";
import type { Graph } from "../../../formats/graph/graph.ts";
import { brief, plural } from "../../format.ts";
import { oneLine } from "../../sanitise.ts";
import type { Style } from "../../terminal.ts";
import { type Gutter, layGutter, type Wire } from "./gutter.ts";

const MIN_WIDTH = 24;
const MAX_WIDTH = 100;
/** Gutters take what is left over after this. */
const COMFORTABLE_WIDTH = 40;
const MAX_TEXT_WIDTH = 240;

/** Where each box and each of its arrows is, in rows or in any other units of the same order. */
interface Places {
  box: number;
  arrows: number[];
}

const padding = (text: string, width: number): number => Math.max(0, width - Bun.stringWidth(text));
const leadsStraightTo = ({ to }: Arrow, next: Box | undefined): boolean => to.length === 1 && to[0] === next?.id;

function wrap(text: string, width: number): string[] {
  if (text === "") return [];
  return Bun.stringWidth(text) <= width ? [text] : Bun.wrapAnsi(text, width, { hard: true }).split("\n");
}

/** Arrows with the same targets share a wire, as a join's do. */
function wiresOf(boxes: Box[], places: Places[]): Record<"ahead" | "back", Wire[]> {
  const rowOf = new Map(boxes.map(({ id }, index) => [id, places[index]?.box ?? 0]));
  const wires = { ahead: new Map<string, Wire>(), back: new Map<string, Wire>() };
  for (const [index, { arrows }] of boxes.entries()) {
    for (const [position, arrow] of arrows.entries()) {
      if (leadsStraightTo(arrow, boxes[index + 1])) continue;
      const source = places[index]?.arrows[position] ?? 0;
      const rows = arrow.to.flatMap((id) => rowOf.get(id) ?? []);
      for (const [side, targets] of Map.groupBy(rows, (row) => (row > source ? "ahead" : "back"))) {
        wires[side].getOrInsert(targets.join(), { sources: [], targets }).sources.push(source);
      }
    }
  }
  return { ahead: [...wires.ahead.values()], back: [...wires.back.values()] };
}

function boxBody({ id, kind, starts, details, inner }: Box, style: Style, width: number): string[] {
  const tag = starts ? `${kind}, start` : kind;
  const paint = kind === "gate" ? style.yellow : style.dim;
  const lines = [
    ...wrap(`${style.bold(brief(id, MAX_TEXT_WIDTH))}  ${paint(tag)}`, width),
    ...details.flatMap((detail) => wrap(brief(markBreaks(detail), MAX_TEXT_WIDTH), width)),
  ];
  if (!inner) return lines;
  if (width < MIN_WIDTH) return [...lines, ...wrap(`${plural(inner.length, "node")}, too deep to draw`, width)];
  return [...lines, ...drawBoxes(inner, style, width)];
}

function arrowText(arrow: Arrow, style: Style): string {
  const { condition, notes, end } = arrow;
  const paint = end ? (end.kind === "stop" ? style.red : style.green) : style.cyan;
  const target = paint(`${notes[0] === "loop" ? "↺" : "→"} ${brief(arrowTarget(arrow), MAX_TEXT_WIDTH)}`);
  const aside = notes.length > 0 && style.dim(`(${brief(notes.join("; "), MAX_TEXT_WIDTH)})`);
  return [condition && brief(condition, MAX_TEXT_WIDTH), target, aside].filter(Boolean).join(" ");
}

/** Gutters are laid once before any text is wrapped, to learn how much room they leave for it. */
function measureGutters(boxes: Box[], room: number): [left: Gutter, right: Gutter] {
  let count = 0;
  const places = boxes.map(({ arrows }) => ({ box: count++, arrows: arrows.map(() => count++) }));
  const { ahead, back } = wiresOf(boxes, places);
  return [layGutter(ahead, count, "left", room), layGutter(back, count, "right", room)];
}

function drawBoxes(boxes: Box[], style: Style, available: number): string[] {
  const { dim, yellow } = style;
  const room = Math.max(available >= MIN_WIDTH + 10 ? 1 : 0, Math.floor((available - COMFORTABLE_WIDTH) / 4));
  const [leftRoom, rightRoom] = measureGutters(boxes, room);
  const textWidth = available - leftRoom.width - rightRoom.width - 5;
  const blocks = boxes.map((box) => ({
    body: boxBody(box, style, textWidth),
    labels: box.arrows.map((arrow) => wrap(arrowText(arrow, style), textWidth - 1)),
  }));
  const widest = blocks
    .flatMap(({ body, labels }) => [...body, ...labels.flat().map((label) => `${label} `)])
    .reduce((most, line) => Math.max(most, Bun.stringWidth(line)), 0);
  const width = widest + 5;

  /** An arrow's first row depends on the tracks that reach it, so rows are finished once those are laid. */
  const rows: ((goesLeft: boolean, goesRight: boolean) => string)[] = [];
  const add = (line: string): number => rows.push(() => line + " ".repeat(padding(line, width))) - 1;
  const places = blocks.map(({ body, labels }, index): Places => {
    const next = boxes[index + 1];
    const descends = boxes[index]?.arrows.some((arrow) => leadsStraightTo(arrow, next));
    const box = add(dim(`┌${"─".repeat(width - 2)}┐`)) + 1;
    for (const line of body) add(`${dim("│")} ${line}${" ".repeat(padding(line, width - 3))}${dim("│")}`);
    add(dim(`└─${labels.length > 0 ? "┬" : "─"}${"─".repeat(width - 4)}┘`));
    const arrows = labels.map(([first = "", ...rest], position) => {
      const continues = descends || position < labels.length - 1;
      const row = rows.length;
      rows.push((goesLeft, goesRight) => {
        const stem = goesLeft ? `──${continues ? "┤" : "╯"} ` : `  ${continues ? "├" : "╰"}─`;
        const rule = (goesRight ? "─" : " ").repeat(padding(first, width - 6));
        return `${dim(stem)} ${first} ${goesRight ? yellow(rule) : rule}`;
      });
      for (const line of rest) add(`  ${continues ? dim("│") : " "}  ${line}`);
      return row;
    });
    if (next) add(descends ? dim("  ▼") : "");
    return { box, arrows };
  });

  const { ahead, back } = wiresOf(boxes, places);
  const left = layGutter(ahead, rows.length, "left", leftRoom.count);
  const right = layGutter(back, rows.length, "right", rightRoom.count);
  const painted = (cells: string, paint: Style["dim"]): string => (cells.trim() ? paint(cells) : cells);
  return rows.map((finish, row) => {
    const middle = finish(left.touches(row), right.touches(row));
    return (painted(left.at(row), dim) + middle + painted(right.at(row).trimEnd(), yellow)).trimEnd();
  });
}

export function drawGraph(graph: Graph, style: Style, width: number): string {
  const available = Math.min(Math.max(width, MIN_WIDTH), MAX_WIDTH);
  const fact = (label: string, text: string): string[] =>
    wrap(oneLine(markBreaks(text)), available - 8).map(
      (line, index) => (index ? " ".repeat(8) : style.dim(label.padEnd(8))) + line,
    );
  return [
    [...wrap(oneLine(graph.name ?? ""), available).map(style.bold), ...wrap(oneLine(graph.describe ?? ""), available)],
    drawBoxes(outline(graph), style, available),
    [...fact("Check", describeCheck(graph.check)), ...fact("Budget", describeBudget(graph.budget))],
  ]
    .flatMap((lines) => (lines.length > 0 ? lines.join("\n") : []))
    .join("\n\n");
}

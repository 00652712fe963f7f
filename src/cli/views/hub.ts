import type { HubApproval } from "../../api/hub.ts";
import { fields, formatAge } from "../format.ts";
import { oneLine, revealControls } from "../sanitise.ts";
import type { Style } from "../terminal.ts";

/** Nothing is cut, and invisible characters are spelled out, because the user approves a call by reading this. */
export function revealJson(value: unknown): string {
  const spell = (character: string): string => `<U+${character.codePointAt(0)?.toString(16).toUpperCase()}>`;
  return revealControls(JSON.stringify(value ?? {}, null, 2)).replace(/\p{Cf}/gu, spell);
}

export function approvalText(approval: HubApproval, { bold, dim }: Style): string {
  const clean = (text: string | undefined): string => oneLine(String(text ?? ""));
  const facts = {
    Status: clean(approval.status),
    Class: clean(approval.risk),
    Sandbox: clean(approval.sandboxId),
    Session: clean(approval.sessionId),
    Asked: approval.createdAt && formatAge(approval.createdAt),
  };
  const title = `${bold(clean(approval.id))}  ${clean(approval.actionPath)}`;
  return [title, fields(facts, dim, "  "), revealJson(approval.arguments).replace(/^/gm, "  ")].join("\n");
}

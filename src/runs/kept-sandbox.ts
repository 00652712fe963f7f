/** The notes of a sandbox that its run would have deleted, and keeps because of them. None if it has none. */
export function keptSandboxNotes(sandboxId: string, notes: readonly string[] = []): string[] {
  if (notes.length === 0) return [];
  const kept = `Sandbox ${sandboxId} is kept for that work. To take its changes, with what you have added: tangle sandbox apply ${sandboxId}`;
  return [...notes, kept];
}

/** Code and JSON run to three or four bytes a token. */
const CAUTIOUS_BYTES_PER_TOKEN = 2.5;
/** Providers call their own count an estimate. */
const COUNT_MARGIN = 1.02;

/** The bytes of `next` that lie between what it shares with `last` at the start and at the end. */
function bytesAdded(last: Uint8Array, next: Uint8Array): number {
  const shorter = Math.min(last.length, next.length);
  let start = 0;
  while (start < shorter && last[start] === next[start]) start++;
  let end = 0;
  while (start + end < shorter && last[last.length - 1 - end] === next[next.length - 1 - end]) end++;
  return next.length - start - end;
}

/** Estimates a request's input tokens more tightly than one per byte, for when the budget cannot cover that. */
export class InputBound {
  private readonly measured = new Map<string, { body: Uint8Array; tokens: number }>();

  /** `tokens` is all of the input, cached or not: the next call may miss the cache. */
  record(model: string, body: Uint8Array, tokens: number): void {
    this.measured.set(model, { body, tokens });
  }

  tighten(model: string, body: Uint8Array, providerCount: number | undefined): number {
    const last = this.measured.get(model);
    const added = last && bytesAdded(last.body, body);
    // A request that shares little with the last one is another conversation.
    const grown = last && added !== undefined && added < body.length / 2 ? last.tokens + added : undefined;
    const counted = providerCount && Math.ceil(providerCount * COUNT_MARGIN);
    return Math.min(body.length, counted || grown || Math.ceil(body.length / CAUTIOUS_BYTES_PER_TOKEN));
  }
}

// Swaps a secret's placeholder for its value on the way to its hosts, and back in what they answer.
import { formsOf, holdBack } from "../../base/mask.ts";
import type { TiedSecret } from "../secrets/granted.ts";

function isHostOf({ hosts }: TiedSecret, { protocol, host }: URL): boolean {
  const matches = (one: string): boolean =>
    one.replace(/:443$/, "") === (one.startsWith("*.") ? host.replace(/^[^.]+/, "*") : host);
  return protocol === "https:" && hosts.some(matches);
}

export const secretsFor = (url: URL, secrets: TiedSecret[]): TiedSecret[] =>
  secrets.filter((secret) => isHostOf(secret, url));

const asBytes = (text: string): string => Buffer.from(text).toString("latin1");

/** Returns each text that now stands for a secret, with the text that it replaced. A body is never changed. */
export function addSecrets(url: URL, headers: Headers, secrets: TiedSecret[]): Map<string, string> {
  const swapped = new Map<string, string>();
  for (const { placeholder, value, presentation } of secrets) {
    const { type, name = "authorization" } = { name: undefined, ...presentation };
    const swap = (text: string): string => text.replaceAll(placeholder, () => asBytes(value));
    for (const form of [...formsOf([value]), encodeURIComponent(value)]) swapped.set(asBytes(form), placeholder);
    for (const [header, text] of type === "query" ? [] : [...headers]) {
      if (type && header !== name.toLowerCase()) continue;
      const basic = /^Basic (\S+)$/i.exec(text)?.[1];
      const login = basic && btoa(swap(Buffer.from(basic, "base64").toString("latin1")));
      if (login) swapped.set(login, basic);
      headers.set(header, login ? `Basic ${login}` : swap(text));
    }
    const parameters = url.search
      .slice(1)
      .split("&")
      .map((pair) => {
        const isWanted = !type || (type === "query" && pair.startsWith(`${encodeURIComponent(name)}=`));
        return isWanted ? pair.replaceAll(placeholder, () => encodeURIComponent(value)) : pair;
      });
    url.search = parameters.join("&");
  }
  // An answer has to be read to be searched.
  headers.set("accept-encoding", "identity");
  return swapped;
}

/** A host may repeat what it was sent, as in an error. */
export function withoutSecrets({ body, status, headers }: Response, swapped: Map<string, string>): Response {
  const forms = [...swapped.keys()];
  const hide = (text: string): string =>
    forms.reduce((rest, form) => rest.replaceAll(form, () => swapped.get(form) ?? ""), text);
  const kept = new Headers([...headers].map(([name, text]): [string, string] => [name, hide(text)]));
  if (body) kept.delete("content-length");
  let held = "";
  const hiding = new TransformStream<Uint8Array, Uint8Array>({
    transform(bytes, out) {
      const [shown, rest] = holdBack(hide(held + Buffer.from(bytes).toString("latin1")), forms);
      held = rest;
      out.enqueue(Buffer.from(shown, "latin1"));
    },
    flush: (out) => out.enqueue(Buffer.from(held, "latin1")),
  });
  return new Response(body?.pipeThrough(hiding), { status, headers: kept });
}

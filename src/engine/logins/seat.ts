// Choosing among an agent's logins for a turn.

import type { Backend } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import type { Harness } from "../../harnesses/harness.ts";
import { type Provider, VENDOR_MODELS, vendorOfModel } from "../gateway/providers.ts";
import type { Seat } from "../turns/select-backend.ts";
import { loginCommand, mendedBy } from "./failures.ts";
import { findLogins, type Login, type LoginPlaces } from "./find.ts";
import { hidingStreamedTokens, staysOutside } from "./with-login.ts";

/** With no APIs, the gateway forwards nothing for it. */
function providerOf(login: Login, harness: Harness, caller: CallerEnv): Provider {
  const { vendor, method, token, source } = login;
  const address = staysOutside(login) ? method.token?.baseUrl : undefined;
  if (!address) return { name: vendor.provider, baseUrl: `https://${vendor.hosts[0]}`, apis: [] };
  const baseUrl = caller[address.variable] || address.usual;
  return { name: vendor.provider, baseUrl, apis: harness.apis, key: token, keyVariable: source, bearer: true };
}

/** `providers` are the names that a model's prefix may be, besides the logins' own. */
export function loginSeat(
  harness: Harness,
  { account, model: wish }: Backend,
  places: LoginPlaces,
  providers: string[],
): Omit<Seat, "detected"> | TangleError | undefined {
  const logins = findLogins(harness, places, account);
  if (account && logins.length === 0) {
    return new TangleError("CREDENTIALS_MISSING", `${harness.id} has no login under the account ${account}`, {
      fix: loginCommand({ harness: harness.id, account }),
      details: mendedBy({ harness: harness.id, account }),
    });
  }
  const [prefix = "", ...rest] = wish?.model?.split("/") ?? [];
  const names = [...providers, ...harness.login.vendors.map(({ provider }) => provider)];
  const prefixed = !wish?.provider && rest.length > 0 && names.includes(prefix);
  const provider = prefixed ? prefix : wish?.provider;
  const wanted = prefixed ? rest.join("/") || undefined : wish?.model;
  const maker = vendorOfModel(wanted);
  const login = logins.find(({ vendor }) =>
    provider
      ? vendor.provider === provider
      : !maker || !(vendor.provider in VENDOR_MODELS) || vendor.provider === maker,
  );
  if (!login) {
    if (!account) return undefined;
    return new TangleError("HARNESS_MODEL_UNSUPPORTED", `The account ${account} cannot use ${wanted ?? provider}`, {
      cause: `its login is for ${logins.map(({ vendor }) => vendor.provider).join(" and ")}`,
      nextStep: "Choose another --model or --account.",
    });
  }
  const model = wanted ?? login.vendor.defaultModel;
  if (!model && !harness.hasDefaultModel) {
    return new TangleError("MODEL_UNKNOWN", `No model is chosen for ${harness.id}'s ${login.vendor.provider} login`, {
      nextStep: `Add --model ${login.vendor.provider}/<model>.`,
    });
  }
  const through = providerOf(login, harness, places.caller);
  const reader: Harness["reader"] = (turn) => hidingStreamedTokens(login, harness.reader(turn));
  return { harness: { ...harness, reader }, provider: through, api: through.apis[0], model, login };
}

/** What to add to "no key", for someone who pays by subscription. */
export function loginAdvice({ id, login }: Harness, platform: string = process.platform): string {
  if (!(login.usesKeychain && login.token && platform === "darwin")) return `sign in with \`tangle login ${id}\``;
  return `use your subscription: macOS keeps that login in the keychain, so run ${login.token.source} and give the token to \`tangle login ${id} --token\``;
}

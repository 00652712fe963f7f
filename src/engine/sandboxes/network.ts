// A sandbox's network limit: reading it from a request, and telling the user what it refused.
import { hostsOf } from "../../api/egress-policy.ts";
import type { CreateSandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import type { EgressRule } from "../../drivers/driver.ts";
import { PACKAGE_REGISTRIES } from "../gateway/registries.ts";

export async function networkOf({ network, egressPolicy: policy }: CreateSandbox): Promise<EgressRule> {
  if (network && policy) {
    throw new TangleError("VALIDATION_ERROR", "A sandbox takes egressPolicy or network, not both", {
      nextStep: "Leave out egressPolicy, or else --network and --allow-host.",
    });
  }
  let rule: EgressRule = network ?? { mode: "public", allowHosts: [] };
  if (policy) {
    const implicit = policy.mode === "strict" && policy.includeImplicitDomains !== false ? PACKAGE_REGISTRIES : [];
    const allowHosts = [...hostsOf(policy).map(({ host }) => host), ...implicit];
    rule = { mode: policy.mode === "open" || allowHosts.length > 0 ? "public" : "none", allowHosts, policy };
  }
  if (rule.allowHosts.length === 0) return rule;
  if (rule.mode === "none") throw new TangleError("USAGE", "--allow-host cannot be used with --network none");
  rule.allowHosts.forEach((await import("../gateway/network-policy.ts")).parseAllowHost);
  return rule;
}

/** The limit as the user gave it, if there is one. */
export function limitOf({ mode, allowHosts, policy }: EgressRule): string | undefined {
  if (mode === "public" && allowHosts.length === 0) return undefined;
  if (policy) return `the ${policy.mode} egressPolicy`;
  return mode === "none" ? "--network none" : `--allow-host ${allowHosts.join(", ")}`;
}

/** The sentence that says how to let a sandbox reach the hosts that it was refused. */
export function howToAllow(hosts: string[], { mode, policy }: EgressRule): string {
  const domains = hosts.map((host) => host.replace(/:\d+$/, ""));
  if (policy) return `Name ${domains.join(", ")} in the allowDomains of a strict egressPolicy.`;
  const flags = hosts.map((host) => `--allow-host ${host}`).join(" ");
  return mode === "none" ? `Use ${flags} in place of --network none.` : `Add ${flags}.`;
}

import type { Connection } from "../../api/connection.ts";
import type { CreateSandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { shellQuote } from "../../base/shell.ts";
import { sshUrl } from "../../base/ssh.ts";
import { refuseFlags } from "../../drivers/driver.ts";
import { chooseDriver } from "../../drivers/registry.ts";
import { findSshKey } from "../ssh/keys.ts";
import type { Reach } from "../store/reach.ts";
import type { SandboxRecord } from "../store/store.ts";
import { shellLink } from "../terminals/link.ts";

interface Place {
  home: string;
  origin?: string;
  remote?: { publicUrl?: string };
}

function sshOf({ home, caller }: Place & { caller: CallerEnv }, request: CreateSandbox): Reach["ssh"] {
  const publicKeys = request.sshPublicKeys ?? [];
  const keyIds = (request.sshKeyIds ?? []).map((key) => findSshKey(home, key).id);
  const hasKeys = publicKeys.length + keyIds.length > 0;
  if ((request.sshEnabled ?? hasKeys) !== hasKeys) {
    const cause = `sshEnabled: ${hasKeys ? "is false, but keys are given" : "needs sshPublicKeys or sshKeyIds"}`;
    throw new TangleError("VALIDATION_ERROR", "The request is not valid", { cause });
  }
  if (!hasKeys) return undefined;
  if (chooseDriver(request.runtime, caller).id === "host")
    refuseFlags("host", "a login there would be one to this machine", { "--ssh": true });
  return { publicKeys, keyIds };
}

/** What a request for a sandbox says of SSH and the web terminal. It throws before anything is copied. */
export function reachOf(context: Place & { caller: CallerEnv }, request: CreateSandbox): Reach {
  if (request.webTerminalEnabled && context.remote) {
    throw new TangleError("UNSUPPORTED", "--web-terminal (webTerminalEnabled) is not possible through a server", {
      cause: "its link needs no key, and everybody who may see the sandbox would get a shell",
      nextStep: "Leave it out. `tangle shell <box> --json` gives a link to one shell.",
    });
  }
  return { ssh: sshOf(context, request), webTerminal: request.webTerminalEnabled || undefined };
}

export function connectionOf({ origin, remote }: Place, record: SandboxRecord): Connection | undefined {
  const { id, ssh, webTerminal } = record;
  if (!ssh && !webTerminal) return undefined;
  const serverUrl = remote && (remote.publicUrl ?? origin);
  const proxyCommand = `tangle ssh-proxy ${serverUrl ? shellQuote(sshUrl(serverUrl, id)) : `--local ${id}`}`;
  return {
    runtimeUrl: serverUrl && `${serverUrl}/v1/sandboxes/${id}/runtime`,
    ssh: ssh && { username: "agent", port: 22, proxyCommand },
    webTerminalUrl: webTerminal && !remote ? shellLink(id) : undefined,
  };
}

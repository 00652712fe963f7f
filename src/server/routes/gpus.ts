import { TangleError } from "../../base/errors.ts";
import { tryRead } from "../../base/try-read.ts";
import { driverFor } from "../../drivers/registry.ts";
import { activeLease, describeLease, newLease, withMemoryGB, withoutGpu } from "../../engine/sandboxes/gpu.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import type { Handlers } from "../handlers.ts";

export const gpuHandlers: Handlers<"GPUs"> = {
  async "POST /v1/sandboxes/{id}/gpu/leases"({ context, sandbox, body: { accelerator, ...terms } }) {
    const { store, pool, home, caller, remote } = context;
    const { id, name, template, gpuLeases = [] } = sandbox;
    if (activeLease(sandbox))
      throw new TangleError("CONFLICT", `Sandbox ${name} has a GPU lease`, { fix: `tangle sandbox gpu list ${id}` });
    const resources = withMemoryGB({ accelerator });
    if (remote) {
      const { admitSandbox } = await import("../../engine/remote/guards.ts");
      await admitSandbox(remote, { runtime: template.runtime, resources });
    }
    const lease = await newLease(home, template.runtime, resources, terms);
    await pool.changeLimits(sandbox, resources, { gpuLeases: [...gpuLeases, lease] });
    await pool
      .use(findSandbox(context, id), caller, async () => {})
      .catch((thrown) => {
        store.sandboxes.update(id, { template, gpuLeases });
        throw thrown;
      });
    return describeLease(lease, template.runtime);
  },
  "GET /v1/sandboxes/{id}/gpu/leases": ({ sandbox: { gpuLeases = [], template } }) => ({
    leases: gpuLeases.map((lease) => describeLease(lease, template.runtime)),
  }),
  async "DELETE /v1/sandboxes/{id}/gpu/leases/{leaseId}"({ context, sandbox, params: { leaseId } }) {
    if (activeLease(sandbox)?.id === leaseId) {
      context.store.sandboxes.update(sandbox.id, withoutGpu(sandbox));
      await context.pool.stop(sandbox.id, "its GPU was detached");
    }
    const lease = findSandbox(context, sandbox.id).gpuLeases?.find(({ id }) => id === leaseId);
    if (!lease) throw new TangleError("NOT_FOUND", `Sandbox ${sandbox.name} has no GPU lease ${leaseId}`);
    return describeLease(lease, sandbox.template.runtime);
  },
  "GET /v1/sandboxes/{id}/gpu/providers"({ sandbox: { template } }) {
    const takesGpu = tryRead(
      () => driverFor(template.runtime).accept({ ...template, resources: { accelerator: {} } }) ?? true,
    );
    return { providers: takesGpu ? [{ id: template.runtime }] : [] };
  },
};

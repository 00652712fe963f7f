// What an engine shows of its machine: everything to its owner, and to a server's users what they may have.
import { DEFAULT_ENVIRONMENT } from "../../api/environment.ts";
import type { Driver } from "../../drivers/driver.ts";
import { DRIVERS } from "../../drivers/registry.ts";
import type { Engine, Remote } from "../engine.ts";

export const offeredDrivers = ({ remote }: Pick<Engine, "remote">): Driver[] =>
  DRIVERS.filter(({ id }) => remote?.runtimes.includes(id) ?? true);

export const offersEnvironment = ({ environments }: Remote, name: string): boolean =>
  name === DEFAULT_ENVIRONMENT || environments.includes(name);

// The runtimes and images on offer: all of them on the local engine, and on a server those that its operator allows.
import { DEFAULT_ENVIRONMENT } from "../../api/environment.ts";
import type { Driver } from "../../drivers/driver.ts";
import { DRIVERS } from "../../drivers/registry.ts";
import type { Engine, Remote } from "../engine.ts";

export const offeredDrivers = ({ remote }: Pick<Engine, "remote">): Driver[] =>
  DRIVERS.filter(({ id }) => remote?.runtimes.includes(id) ?? true);

export const offersEnvironment = ({ environments }: Remote, name: string): boolean =>
  name === DEFAULT_ENVIRONMENT || environments.includes(name);

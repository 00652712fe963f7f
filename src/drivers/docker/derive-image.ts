// Makes an image from another by adding files, with a container that is never started.
import { newId } from "../../base/ids.ts";
import { ifMissing } from "../image.ts";
import type { Daemon } from "./daemon.ts";
import { findImage, type Image } from "./images.ts";

type Bytes = AsyncIterable<Uint8Array>;

export interface Draft extends AsyncDisposable {
  has(path: string): Promise<boolean>;
  /** A tar of that path. */
  get(path: string): Promise<Bytes>;
  put(tar: Bytes, into: string, signal: AbortSignal): Promise<unknown>;
  /** `changes` is a line of a Dockerfile. */
  commit(tag: string, changes: string): Promise<Image>;
}

export async function deriveImage(daemon: Daemon, image: Image, Binds: string[] = []): Promise<Draft> {
  const container = `tangle-${newId("prepare")}`;
  const archive = `/containers/${container}/archive`;
  const json = {
    Image: image.Id,
    Entrypoint: ["/bin/false"],
    Cmd: [],
    User: "0",
    Labels: { "tangle.managed": "true" },
    HostConfig: { NetworkMode: "none", Binds },
  };
  await daemon.json("POST", "/containers/create", { query: { name: container }, json });
  return {
    has: async (path) => (await daemon.json("HEAD", archive, { query: { path } }).catch(ifMissing)) === null,
    get: (path) => daemon.open("GET", archive, { query: { path } }),
    put: (tar, path, signal) => daemon.json("PUT", archive, { query: { path }, tar, signal }),
    async commit(name, changes) {
      const [repo, tag] = name.split(":");
      await daemon.json("POST", "/commit", { query: { container, repo, tag, changes }, json: {} });
      return (await findImage(daemon, name)) as Image;
    },
    async [Symbol.asyncDispose]() {
      await daemon.json("DELETE", `/containers/${container}`, { query: { force: "1", v: "1" } }).catch(() => {});
    },
  };
}

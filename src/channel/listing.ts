/** Every path of the workspace or the home, each folder before its contents. `isFresh`: the layers may not have it so. */
export type Listing = [path: string, isFolder: boolean, isFresh: boolean][];

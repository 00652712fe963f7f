/** In a sandbox's home folder: what `tangle tools` has installed. Its `bin` is on every command's PATH. */
export const TOOLS_FOLDER = ".local/share/tangle-tools";

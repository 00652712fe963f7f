// The scripts that drive mise inside a sandbox.

import { TOOLS_FOLDER } from "../../../api/tools.ts";
import { shellQuote } from "../../../base/shell.ts";
import { EXIT } from "../../../cli/errors.ts";
import { type Argument, usageError } from "../../../cli/flags.ts";
import { TIMEOUT } from "../../shared/flags.ts";

/** Installed from its makers' npm package where the sandbox has no mise. */
const MISE_VERSION = "2026.9.15";

export const TOOL = {
  description: "A tool that mise knows, such as python, node or npm:prettier",
} as const satisfies Argument;
export const VERSION = {
  description: "Such as 3.12; the latest if it is left out",
  optional: true,
} as const satisfies Argument;
export const TOOLS_TIMEOUT = { ...TIMEOUT, default: "30m", description: "Give up after this long" } as const;

/** As mise takes it, and quoted for the shell. */
export function specOf(tool: string, version?: string): string {
  const spec = version ? `${tool}@${version}` : tool;
  if (/^\w[\w@:/.+~,=[\]-]*$/.test(spec)) return shellQuote(spec);
  throw usageError(`"${spec}" is not a tool and a version`, { nextStep: "Write them as in: python 3.12" });
}

/**
 * `own_mise` keeps to the sandbox's own folders, as the user's are read-only there, and runs from `/`, so that it
 * neither reads nor writes the project's settings.
 */
const PRELUDE = `set -e
tools="$HOME/${TOOLS_FOLDER}"
package="@jdxcode/mise-linux-$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')"
fetched="$tools/npm/node_modules/$package/bin/mise"
mise=$(PATH="$PATH:$HOME/.local/bin:$(dirname "$fetched")"; command -v mise) || {
  echo "The sandbox has no mise. Installing $package@${MISE_VERSION} from npm." >&2
  npm install --prefix "$tools/npm" --ignore-scripts --no-audit --no-fund "$package@${MISE_VERSION}" >&2 || {
    echo "mise could not be installed. Put it on your own PATH (local runtime) or in the image, or upload it to ~/.local/bin/mise with tangle fs upload. See https://mise.jdx.dev" >&2
    exit ${EXIT.unavailable}
  }
  mise=$fetched
}
own_mise() (
  cd /
  export MISE_DATA_DIR="$tools/data" MISE_CONFIG_DIR="$tools/config" MISE_CACHE_DIR="$tools/cache" MISE_STATE_DIR="$tools/state"
  MISE_GLOBAL_CONFIG_FILE="$tools/config/config.toml" MISE_YES=1 "$mise" "$@" </dev/null
)`;

export const miseScript = (...lines: string[]): string => [PRELUDE, ...lines].join("\n");

/**
 * Fills the folder on the PATH with a launcher for each program of the chosen versions. Unlike mise's shims, these
 * work whichever mise the user's own settings lead to.
 */
const WRITE_LAUNCHERS = String.raw`folders=$(own_mise bin-paths)
variables=$(own_mise env --shell bash | grep -v '^export PATH=' || true)
rm -rf "$tools/next"; mkdir -p "$tools/next"
echo "$folders" | while IFS= read -r folder; do
  [ -d "$folder" ] || continue
  for program in "$folder"/*; do
    launcher="$tools/next/$(basename "$program")"
    [ -f "$program" ] && [ -x "$program" ] && [ ! -e "$launcher" ] || continue
    printf '#!/bin/sh\n%s\nexec "%s" "$@"\n' "$variables" "$program" > "$launcher"
    chmod +x "$launcher"
  done
done
rm -rf "$tools/bin"; mv "$tools/next" "$tools/bin"`;

/** Installs the version if need be, and makes it the one that commands get. */
export const activate = (spec: string): string => `own_mise use --global ${spec}\n${WRITE_LAUNCHERS}`;

export const requireInstalled = (spec: string): string =>
  `own_mise where ${spec} >/dev/null || { echo "Install it with tangle tools install." >&2; exit 1; }`;

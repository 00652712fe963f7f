#!/bin/sh
# Installs or upgrades tangle. Run from a checkout, it builds from source.
#
#   TANGLE_INSTALL_DIR    where to put it (default: ~/.local/bin)
#   TANGLE_DOWNLOAD_URL   a folder of release files
#   TANGLE_VERSION        the version to take, from that folder's v<version>/

# A shell runs nothing in these braces until it has read the last one, so a download that is cut short does nothing.
{
  set -eu

  # A release fills these in, in its own copy.
  published_url=''
  published_version=''

  say() { printf '%s\n' "$@" >&2; }
  has() { command -v "$1" >/dev/null 2>&1; }
  fail() {
    say "$@"
    exit 1
  }

  uses_musl() {
    # Asked first, because a glibc system may have musl installed too.
    if has ldd; then
      ldd --version 2>&1 | grep -q musl
    else
      ls /lib/ld-musl-* >/dev/null 2>&1
    fi
  }

  detect_platform() {
    case $(uname -m) in
      x86_64 | amd64) architecture=x64 ;;
      aarch64 | arm64) architecture=arm64 ;;
      *) fail "There is no tangle for $(uname -m) processors, only for x64 and arm64." ;;
    esac
    case $(uname -s) in
      Linux)
        platform=linux-$architecture
        if uses_musl; then platform=$platform-musl; fi
        ;;
      Darwin)
        # Under Rosetta, uname names the emulated processor.
        if [ "$(sysctl -n sysctl.proc_translated 2>/dev/null)" = 1 ]; then architecture=arm64; fi
        platform=darwin-$architecture
        ;;
      *) fail "There is no tangle for $(uname -s), only for Linux and macOS. On Windows, run this in WSL." ;;
    esac
  }

  download() {
    if has curl; then
      curl -fsSL --retry 2 -o "$staging/$1" "$url/$1"
    elif has wget; then
      wget -q -O "$staging/$1" "$url/$1"
    else
      fail "Downloading needs curl or wget. Install one, and run this again."
    fi || fail "Could not download $url/$1" "Check your network, TANGLE_DOWNLOAD_URL and TANGLE_VERSION."
  }

  sha256() {
    if has sha256sum; then
      sha256sum
    elif has shasum; then
      shasum -a 256
    else
      fail "Checking the download needs sha256sum or shasum. Install one, and run this again."
    fi
  }

  stage_release() {
    detect_platform
    archive=tangle-$platform.tar.gz
    say "Downloading $url/$archive"
    download SHA256SUMS
    listed=$(grep " $archive\$" "$staging/SHA256SUMS") || fail "$url/SHA256SUMS does not list $archive."
    download "$archive"
    actual=$(sha256 <"$staging/$archive")
    [ "${actual%% *}" = "${listed%% *}" ] ||
      fail "$archive does not match its SHA-256 sum, so nothing was installed. Run this again."
    (cd "$staging" && tar -xzof "$archive" tangle) || fail "Could not unpack $archive, so nothing was installed."
  }

  stage_build() {
    say "Building from $checkout"
    if has node && has npm; then
      node "$checkout/scripts/build.mjs" --outfile "$staging/tangle"
    elif has bun; then
      (cd "$checkout" && bun install --production --no-save && bun build.ts --outfile "$staging/tangle")
    else
      fail "Building needs Node with npm, or Bun. Install either, and run this again."
    fi >/dev/null || fail "The build failed, so nothing was installed."
  }

  # Piped into a shell, $0 is the shell, and whatever is in the working directory must not be run.
  find_checkout() {
    case $0 in *install.sh) ;; *) return 1 ;; esac
    checkout=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
    [ -f "$checkout/build.ts" ] && grep -qs '"name": "tangle-agents"' "$checkout/package.json"
  }

  choose_source() {
    wanted=${TANGLE_VERSION:-}
    wanted=${wanted#v}
    if [ "$wanted" = latest ]; then wanted=''; fi
    url=${TANGLE_DOWNLOAD_URL:-}
    if [ -z "$url" ]; then
      if find_checkout; then return; fi
      [ -n "$published_url" ] || fail "This copy of install.sh has no address to download tangle from." \
        "Set TANGLE_DOWNLOAD_URL to a folder of release files, or run ./install.sh in a checkout."
      url=$published_url
      wanted=${wanted:-$published_version}
    fi
    url=${url%/}${wanted:+/v$wanted}
  }

  make_staging() {
    folder=${TANGLE_INSTALL_DIR:-$HOME/.local/bin}
    case $folder in /*) ;; *) folder=$PWD/$folder ;; esac
    folder=${folder%/}
    [ ! -d "$folder/tangle" ] || fail "$folder/tangle is a folder. Move it, or set TANGLE_INSTALL_DIR."
    # Beside the destination, so that the last step is a rename, which works while tangle is running.
    { mkdir -p "$folder" && staging=$(mktemp -d "$folder/.tangle-install.XXXXXX"); } ||
      fail "Cannot write to $folder. Set TANGLE_INSTALL_DIR to a folder of your own."
    trap 'rm -rf "$staging"' EXIT
    trap 'exit 1' HUP INT TERM
  }

  engine_is_busy() {
    "$folder/tangle" engine status --json </dev/null 2>/dev/null | grep -q '"activeWork": *[1-9]'
  }

  # An engine starts each sandbox from the file at its own path, and may not understand a newer one.
  wait_for_engine() {
    engine_is_busy || return 0
    say "Waiting for the engine to finish its work. Ctrl-C installs nothing, and leaves the work running." \
      "To cancel the work instead, run: tangle engine stop --force"
    while engine_is_busy; do sleep 1; done
  }

  put_in_place() {
    chmod 755 "$staging/tangle"
    version=$("$staging/tangle" --version </dev/null) ||
      fail "The new tangle does not run here, so nothing was installed. On Alpine, first run: apk add libstdc++"
    [ "$version" = "${wanted:-$version}" ] || fail "Found version $version, not $wanted, so nothing was installed."
    wait_for_engine
    mv -f "$staging/tangle" "$folder/tangle"
    say "Installed tangle $version at $folder/tangle"
  }

  advise() {
    found=$(command -v tangle) || found=''
    if [ "$found" != "$folder/tangle" ]; then
      say "${found:+Your PATH finds $found first. }Add this to your shell's profile:" "  export PATH=\"$folder:\$PATH\""
    fi
    say "Next, run: tangle doctor"
  }

  choose_source
  make_staging
  if [ -n "$url" ]; then stage_release; else stage_build; fi
  put_in_place
  advise
}

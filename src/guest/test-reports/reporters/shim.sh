#!/bin/sh
# Stands first on the PATH under a test runner's name, and has the real one write a report.
shims=${0%/*}
reports=$shims/../reports
name=${0##*/}
without_shims=${PATH%%"$shims":*}${PATH#*"$shims":}
real=$(PATH=${PATH#*"$shims":} command -v "$name") || { echo "$name: command not found" >&2; exit 127; }

# A version manager may look the name up again, and would find this file for ever.
export TANGLE_SHIM_DEPTH="${TANGLE_SHIM_DEPTH-}."
[ ${#TANGLE_SHIM_DEPTH} -lt 12 ] || PATH=$without_shims

for word; do
  case $word in --help | -h | --list | -list* | --no-run) exec "$real" "$@" ;; esac
done
verb=
for word; do
  case $word in -* | +*) ;; *) verb=$word && break ;; esac
done

case $name:$verb in
node:*)
  # A package script that sets NODE_OPTIONS drops the hook.
  case $NODE_OPTIONS in *node-hook.cjs*) ;; *) export NODE_OPTIONS="--require \"${shims%/*}/node-hook.cjs\" $NODE_OPTIONS" ;; esac
  ;;
bun:test)
  # What a test itself starts is not the check's to report.
  PATH=$without_shims
  case " $* " in *" --reporter-outfile"*) exec "$real" "$@" ;; esac
  : > "$reports/bun.$$.xml"
  exec "$real" "$@" --reporter=junit --reporter-outfile="$reports/bun.$$.xml"
  ;;
go:test)
  export GOFLAGS="-exec=tangle-go-test $GOFLAGS"
  ;;
cargo:test | cargo:t)
  PATH=$without_shims
  # A quiet run names no test, and one that stops at a failure leaves the later ones unknown.
  for word; do
    shift
    case $word in
    -q | --quiet | --no-fail-fast) ;;
    "$verb") set -- "$@" "$word" --no-fail-fast && verb=/ ;;
    *) set -- "$@" "$word" ;;
    esac
  done
  { "$real" "$@" 2>&1; echo $? > "$reports/status.$$"; } | tee "$reports/cargo.$$.txt"
  exit "$(cat "$reports/status.$$")"
  ;;
esac
exec "$real" "$@"

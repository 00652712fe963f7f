#!/bin/sh
# `go test` runs each package's test binary through this, which keeps its verbose output as a report.
shims=${0%/*}
report=$shims/../reports/go.$$.txt
binary=$1
shift
pwd > "$report"
# What a test itself starts is not the check's to report.
PATH=${PATH%%"$shims":*}${PATH#*"$shims":} GOFLAGS=${GOFLAGS#-exec=tangle-go-test} "$binary" -test.v "$@" >> "$report" 2>&1
status=$?
case " $* " in
*" -test.v"*) sed 1d "$report" ;;
*) sed -E '1d; /^ *(=== (RUN|PAUSE|CONT|NAME)|--- (PASS|SKIP):) /d' "$report" ;;
esac
exit $status

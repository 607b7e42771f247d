#!/usr/bin/env bash
# Fails if the Go API, the command line or the HTTP routes differ from their baselines in
# internal/testkit/released/testdata. "update" records additions, and never a removal.
set -euo pipefail
cd "$(dirname "$0")/.."

case "${1-}" in
"") additions=refuse ;;
update) additions=record ;;
*)
	echo "usage: $0 [update]" >&2
	exit 2
	;;
esac
go test -count=1 -tags api -run '^TestBaseline' ./internal/testkit/released -additions="$additions"

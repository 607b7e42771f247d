#!/usr/bin/env bash
# Checks that the committed tree installs with `go install` from a git URL,
# without cgo, and that a program in another module runs the README's example.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
module=$(cd "$checkout" && go list -m)
commit=$(git -C "$checkout" rev-parse HEAD)
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT

# Git fetches the module from this checkout. A module cache of its own keeps
# that copy from outliving the check; the usual cache serves the dependencies.
GOPROXY="file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)"
export GOPROXY GOMODCACHE="$scratch/modules" GOPRIVATE="$module" GOBIN="$scratch/bin" CGO_ENABLED=0
export GOFLAGS="-trimpath -buildvcs=false"
export GIT_CONFIG_COUNT=2 \
	GIT_CONFIG_KEY_0="url.file://$checkout.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
	GIT_CONFIG_KEY_1=protocol.file.allow GIT_CONFIG_VALUE_1=always

cd "$scratch"
go install "$module/cmd/streamctl@$commit"
bin/streamctl --version
echo "to be or not to be" | bin/streamctl query --words --top 1 --json - | grep '"key":"be","value":2'

mkdir program && cd program
awk '/^```go$/ { inside = 1; next } inside && /^```$/ { exit } inside' "$checkout/README.md" >main.go
go mod init example.com/program
go get "$module@$commit"
go mod tidy
go run . | grep '"key":"be","value":2'
go run . | grep '"key":"be","value":4' # the second run resumes

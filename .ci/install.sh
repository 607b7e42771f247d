#!/usr/bin/env bash
# Checks that the committed tree installs with `go install` from a git URL,
# without cgo, and that a program in another module runs the README's example.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
module=$(cd "$checkout" && go list -m)
version=v0.0.1
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT

# A repository of its own works whether the checkout is shallow or detached.
git init -q -b main "$scratch/origin"
git -C "$checkout" archive HEAD | tar -x -C "$scratch/origin"
git -C "$scratch/origin" add -A
git -C "$scratch/origin" -c user.name=ci -c user.email=ci@example.invalid commit -qm "Copy the tree"
git -C "$scratch/origin" tag "$version"

# Git fetches the module from that repository. A module cache of its own keeps
# that copy from outliving the check; the usual cache serves the dependencies.
GOPROXY="file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)"
export GOPROXY GOMODCACHE="$scratch/modules" GOPRIVATE="$module" GOBIN="$scratch/bin" CGO_ENABLED=0
export GOFLAGS="-trimpath -buildvcs=false"
export GIT_CONFIG_COUNT=2 \
	GIT_CONFIG_KEY_0="url.file://$scratch/origin.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
	GIT_CONFIG_KEY_1=protocol.file.allow GIT_CONFIG_VALUE_1=always

cd "$scratch"
go install "$module/cmd/streamctl@$version"
bin/streamctl --version
echo "to be or not to be" | bin/streamctl query --words --top 1 --json - | grep '"key":"be","value":2'

mkdir program && cd program
awk '/^```go$/ { inside = 1; next } inside && /^```$/ { exit } inside' "$checkout/README.md" >main.go
go mod init example.com/program
go get "$module@$version"
go mod tidy
go run . | grep '"key":"be","value":2'
go run . | grep '"key":"be","value":4' # the second run resumes

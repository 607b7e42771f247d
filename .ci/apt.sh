#!/bin/sh
# Installs Debian packages: .ci/apt.sh PACKAGE...
set -eu

sudo=sudo
[ "$(id -u)" != 0 ] || sudo=
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"

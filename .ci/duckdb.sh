#!/bin/sh
# Installs DuckDB for the tests that have the build tag duckdb.
#
#	PATH=$(.ci/duckdb.sh):$PATH
#
# It goes into a virtual environment outside the checkout, or into the one that
# WEIR_DUCKDB_VENV names. Only the bin directory goes to standard output.
set -eu

duckdb_version=2.0.1
venv=${WEIR_DUCKDB_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/weir/duckdb-$duckdb_version}

if [ ! -x "$venv/bin/pip" ]; then
	python3 -c 'import ensurepip' 2>/dev/null || "$(dirname "$0")/apt.sh" python3-venv >&2
	python3 -m venv "$venv" >&2
fi
"$venv/bin/pip" install --quiet --disable-pip-version-check "duckdb==$duckdb_version" >&2
echo "$venv/bin"

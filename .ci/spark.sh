#!/bin/sh
# Installs Spark and pyarrow for the tests that have the build tag spark.
#
#	PATH=$(.ci/spark.sh install):$PATH
#
# They go into a virtual environment outside the checkout, or into the one that
# WEIR_SPARK_VENV names. Only its bin directory goes to standard output.
set -eu

spark_version=4.1.2
checkout=$(cd "$(dirname "$0")/.." && pwd)
venv=${WEIR_SPARK_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/weir/spark-$spark_version}

install() {
	command -v java >/dev/null || "$checkout/.ci/apt.sh" default-jre-headless
	if [ ! -x "$venv/bin/pip" ]; then
		python3 -c 'import ensurepip' 2>/dev/null || "$checkout/.ci/apt.sh" python3-venv
		python3 -m venv "$venv"
	fi
	"$venv/bin/pip" install --quiet --disable-pip-version-check "pyspark==$spark_version" pyarrow
}

case ${1:-} in
install)
	install >&2
	echo "$venv/bin"
	;;
*)
	echo "usage: $0 install" >&2
	exit 2
	;;
esac

#!/bin/sh
# Installs Spark and pyarrow for the tests that have the build tag spark, and
# runs a standalone master and two workers on loopback.
#
#	PATH=$(.ci/spark.sh install):$PATH
#	WEIR_SPARK_MASTER=$(.ci/spark.sh start)
#	.ci/spark.sh stop
#
# They go into a virtual environment outside the checkout, or into the one that
# WEIR_SPARK_VENV names. Each checkout has a cluster of its own. Only the bin
# directory or the master's URL goes to standard output.
set -eu

spark_version=4.1.2
checkout=$(cd "$(dirname "$0")/.." && pwd)
venv=${WEIR_SPARK_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/weir/spark-$spark_version}
home=/tmp/weir-spark-$(id -u)-$(printf %s "$checkout" | cksum | cut -d' ' -f1)

install() {
	command -v java >/dev/null || "$checkout/.ci/apt.sh" default-jre-headless
	if [ ! -x "$venv/bin/pip" ]; then
		python3 -c 'import ensurepip' 2>/dev/null || "$checkout/.ci/apt.sh" python3-venv
		python3 -m venv "$venv"
	fi
	"$venv/bin/pip" install --quiet --disable-pip-version-check "pyspark==$spark_version" pyarrow
}

# daemon NAME CLASS ARG... takes any free ports.
daemon() {
	name=$1 class=$2
	shift 2
	"$SPARK_HOME/bin/spark-class" "org.apache.spark.deploy.$class" --host 127.0.0.1 --port 0 --webui-port 0 "$@" \
		</dev/null >"$home/$name.log" 2>&1 &
	echo $! >"$home/$name.pid"
}

# await NAME TEXT
await() {
	for _ in $(seq 600); do
		! grep -q "$2" "$home/$1.log" || return 0
		kill -0 "$(cat "$home/$1.pid")" || break
		sleep 0.2
	done
	cat "$home/$1.log" >&2
	stop
	exit 1
}

# After a restart of the machine, a saved process id may be another program's.
running() { grep -qsa "weir.cluster=$home" "/proc/$1/cmdline"; }

stop() {
	pids=$(cat "$home"/*.pid 2>/dev/null) || true
	for pid in $pids; do
		! running "$pid" || kill "$pid"
	done
	for pid in $pids; do
		for _ in $(seq 100); do
			running "$pid" || break
			sleep 0.2
		done
		! running "$pid" || kill -9 "$pid"
	done
	rm -rf "$home"
}

start() {
	[ -x "$venv/bin/spark-submit" ] || install >&2
	stop >&2
	mkdir -m 700 "$home"
	SPARK_HOME=$("$venv/bin/python" "$venv/bin/find_spark_home.py")
	# SPARK_LOCAL_IP binds the web pages, and the executors inherit it.
	export SPARK_HOME SPARK_SCALA_VERSION=2.13 SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_DIRS="$home" SPARK_DAEMON_MEMORY=256m
	export SPARK_DAEMON_JAVA_OPTS="-Dweir.cluster=$home -Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
	daemon master master.Master
	await master 'elected leader'
	url=$(grep -o -m 1 'spark://127.0.0.1:[0-9]*' "$home/master.log")
	for worker in worker1 worker2; do
		daemon $worker worker.Worker --cores 1 --memory 1g --work-dir "$home/$worker" "$url"
	done
	await worker1 'Successfully registered'
	await worker2 'Successfully registered'
	echo "$url"
}

case ${1:-} in
install)
	install >&2
	echo "$venv/bin"
	;;
start) start ;;
stop) stop ;;
*)
	echo "usage: $0 install|start|stop" >&2
	exit 2
	;;
esac

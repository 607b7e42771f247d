#!/bin/sh
# Runs a throw-away PostgreSQL cluster on loopback for the integration tests.
#
#	WEIR_POSTGRES_DSN=$(.ci/postgres.sh start)
#	.ci/postgres.sh stop
#
# Each checkout has a cluster of its own. Only the DSN goes to standard output.
set -eu

checkout=$(cd "$(dirname "$0")/.." && pwd)
home=/tmp/weir-postgres-$(id -u)-$(printf %s "$checkout" | cksum | cut -d' ' -f1)

binaries() {
	find /usr/lib/postgresql -name initdb 2>/dev/null | sort -V | tail -n 1 | sed 's|/initdb$||'
}

# PostgreSQL refuses to run as root.
as_owner() {
	if [ "$(id -u)" = 0 ]; then
		(cd / && runuser -u postgres -- "$@")
	else
		"$@"
	fi
}

stop() {
	if [ -f "$home/data/postmaster.pid" ]; then
		as_owner "$(binaries)/pg_ctl" stop --silent --pgdata "$home/data" --mode immediate || true
	fi
	rm -rf "$home"
}

start() {
	[ -n "$(binaries)" ] || "$checkout/.ci/apt.sh" postgresql >&2
	stop >&2
	mkdir -m 700 "$home"
	password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
	echo "$password" >"$home/password"
	[ "$(id -u)" != 0 ] || chown -R postgres "$home"
	as_owner "$(binaries)/initdb" --pgdata "$home/data" --username weir --pwfile "$home/password" \
		--auth scram-sha-256 --encoding UTF8 --locale C --no-sync >/dev/null
	for port in $(seq 25432 25441); do # another checkout may have the first
		if as_owner "$(binaries)/pg_ctl" start --silent --wait --pgdata "$home/data" --log "$home/log" \
			--options "-c listen_addresses=127.0.0.1 -c port=$port -c unix_socket_directories='' -c fsync=off" >&2; then
			echo "postgres://weir:$password@127.0.0.1:$port/postgres?sslmode=disable"
			return
		fi
	done
	cat "$home/log" >&2
	exit 1
}

case ${1:-} in
start) start ;;
stop) stop ;;
*)
	echo "usage: $0 start|stop" >&2
	exit 2
	;;
esac

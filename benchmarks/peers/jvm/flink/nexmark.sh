#!/usr/bin/env bash
# Runs Nexmark queries on Flink, over a folder with person.jsonl, auction.jsonl, bid.jsonl and side.jsonl.
#
#   nexmark.sh DATA answers OUT QUERY...          writes OUT/QUERY.jsonl
#   nexmark.sh DATA time heap|rocksdb QUERY...    prints one JSON line per query
#
# A query is in queries/ if Flink spells it differently, and otherwise in weir's folder.
# JAVA_OPTS may hold -Dwarmups=N (1), and -Dflink.KEY=VALUE to override flink.properties.
set -euo pipefail
class=Nexmark
. "$(dirname "$0")/../jvm.sh"

jvm+=(-Xmx6g --add-opens=java.base/java.{lang,util,nio,time}=ALL-UNNAMED -Duser.timezone=UTC -Dnexmark.home="$here" ${JAVA_OPTS:-})
if [ "$2" = answers ]; then
	"${jvm[@]}" Nexmark "$@"
else
	# A JVM for each query, so that its peak memory is its own.
	for query in "${@:4}"; do "${jvm[@]}" Nexmark "${@:1:3}" "$query"; done
fi

#!/bin/sh
# Runs a throw-away Apache Kafka broker on loopback for the integration tests.
#
#	.ci/kafka.sh install           # start does this too, if need be
#	WEIR_KAFKA_BROKERS=$(.ci/kafka.sh start)
#	.ci/kafka.sh restart           # kills the broker, and keeps its data and ports
#	.ci/kafka.sh secure-url TOPIC  # prints a URL of the listener with TLS and SASL
#	.ci/kafka.sh stop
#
# Each checkout has a broker of its own. Only its address goes to standard output.
set -eu

version=4.1.1
checkout=$(cd "$(dirname "$0")/.." && pwd)
sum=$(printf %s "$checkout" | cksum | cut -d' ' -f1)
home=/tmp/weir-kafka-$(id -u)-$sum
jars=${XDG_CACHE_HOME:-$HOME/.cache}/weir/kafka-$version
# The quick compiler and the simplest collector halve the time to start.
jvm="-Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Djava.net.preferIPv4Stack=true"

install() {
	missing=
	for pair in java:default-jre-headless mvn:maven kcat:kcat openssl:openssl; do
		command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
	done
	# shellcheck disable=SC2086
	[ -z "$missing" ] || "$checkout/.ci/apt.sh" $missing
	[ ! -d "$jars" ] || return 0
	mkdir -p "$(dirname "$jars")"
	fetch=$(mktemp -d "$jars.XXXXXX")
	cat >"$fetch/pom.xml" <<-POM
		<project>
		<modelVersion>4.0.0</modelVersion>
		<groupId>weir</groupId><artifactId>broker</artifactId><version>0</version>
		<dependencies>
		<dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>$version</version></dependency>
		<dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
		</dependencies>
		</project>
	POM
	mvn --quiet --batch-mode --file "$fetch/pom.xml" \
		org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies -DoutputDirectory="$fetch/jars"
	[ -d "$jars" ] || mv "$fetch/jars" "$jars"
	rm -rf "$fetch"
}

# The first of three ports in a row that are free, below those that the kernel hands out.
free_ports() {
	port=$((26000 + sum % 1000 * 3))
	while grep -Eqs "$(printf ':(%04X|%04X|%04X) [0-9A-F:]+ 0A ' $port $((port + 1)) $((port + 2)))" /proc/net/tcp /proc/net/tcp6; do
		port=$((port + 3))
	done
	echo $port
}

configure() {
	port=$(free_ports)
	echo "$port" >"$home/port"
	password=$(openssl rand -hex 16)
	echo "$password" >"$home/password"
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -subj /CN=broker \
		-addext subjectAltName=IP:127.0.0.1 -keyout "$home/key.pem" -out "$home/ca.pem" 2>/dev/null
	cat "$home/key.pem" "$home/ca.pem" >"$home/broker.pem"
	cat >"$home/server.properties" <<-PROPERTIES
		process.roles=broker,controller
		node.id=1
		log.dirs=$home/data
		listeners=PLAINTEXT://127.0.0.1:$port,SECURE://127.0.0.1:$((port + 1)),CONTROLLER://127.0.0.1:$((port + 2))
		listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT
		controller.listener.names=CONTROLLER
		controller.quorum.voters=1@127.0.0.1:$((port + 2))
		listener.name.secure.ssl.keystore.type=PEM
		listener.name.secure.ssl.keystore.location=$home/broker.pem
		listener.name.secure.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
		listener.name.secure.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_weir="$password";
		listener.name.secure.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
		listener.name.secure.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
		offsets.topic.num.partitions=1
		offsets.topic.replication.factor=1
		transaction.state.log.num.partitions=1
		transaction.state.log.replication.factor=1
		transaction.state.log.min.isr=1
		group.initial.rebalance.delay.ms=0
		log.cleaner.dedupe.buffer.size=8388608
		# After a kill, the broker waits this long for its old session to end.
		broker.session.timeout.ms=2000
		broker.heartbeat.interval.ms=250
	PROPERTIES
	# The arguments go in a file, since they hold the password.
	cat >"$home/format" <<-ARGUMENTS
		kafka.tools.StorageTool format --config $home/server.properties --cluster-id weir$(openssl rand -hex 8)AA
		--add-scram SCRAM-SHA-256=[name=weir,password=$password]
		--add-scram SCRAM-SHA-512=[name=weir,password=$password]
	ARGUMENTS
	# shellcheck disable=SC2086
	java $jvm -cp "$jars/*" "@$home/format" >"$home/log" 2>&1 || fail
}

fail() {
	tail -n 40 "$home/log" >&2
	halt
	exit 1
}

# A process id alone may have passed to another program.
running() {
	[ -f "$home/pid" ] && grep -qsF "$home/server.properties" "/proc/$(cat "$home/pid")/cmdline"
}

halt() {
	! running || kill -KILL "$(cat "$home/pid")"
	while running; do sleep 0.1; done
}

launch() {
	: >"$home/log"
	# shellcheck disable=SC2086
	nohup java $jvm -cp "$jars/*" kafka.Kafka "$home/server.properties" </dev/null >>"$home/log" 2>&1 &
	echo $! >"$home/pid"
	for _ in $(seq 600); do
		sleep 0.2
		if grep -q 'Kafka Server started' "$home/log"; then
			echo "127.0.0.1:$(cat "$home/port")"
			return
		fi
		kill -0 $! 2>/dev/null || break
	done
	fail
}

started() {
	[ -f "$home/port" ] || { echo "there is no broker; run $0 start" >&2 && exit 1; }
}

case ${1:-} in
install) install >&2 ;;
start)
	install >&2
	halt
	rm -rf "$home"
	mkdir -m 700 "$home"
	configure
	launch
	;;
restart)
	started
	halt
	launch
	;;
secure-url)
	started
	echo "kafka://127.0.0.1:$(($(cat "$home/port") + 1))/${2:?name a topic}?ca=$home/ca.pem&sasl=scram-sha-512&user=weir&password-file=$home/password"
	;;
stop)
	halt
	rm -rf "$home"
	;;
*)
	echo "usage: $0 install|start|restart|stop|secure-url TOPIC" >&2
	exit 2
	;;
esac

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Messages in flight: as many as fit well within the server's queue for a stream.
const (
	recordWindow = 4096
	packedWindow = 256
)

// A jet is one stream in files, on embedded servers that listen on loopback.
type jet struct {
	ctx     context.Context
	dir     string
	servers []*server.Server
	conns   []*nats.Conn
	client  jetstream.JetStream
}

func (b *bench) withJetStream(replicas int, syncAlways bool, use func(*jet) float64) float64 {
	ctx, cancel := context.WithTimeout(b.ctx, 2*startTimeout)
	defer cancel()
	j := &jet{ctx: ctx, dir: b.newDir()}
	defer j.close()
	routes := server.RoutesFromStr("nats://" + strings.Join(freeAddrs(replicas), ",nats://"))
	for i, route := range routes {
		name := fmt.Sprint("node", i)
		options := &server.Options{
			ServerName: name, Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true,
			JetStream: true, StoreDir: j.dir + "/" + name, SyncAlways: syncAlways,
		}
		if replicas > 1 {
			options.Routes, options.Cluster = routes, server.ClusterOpts{Name: "peers", Host: "127.0.0.1"}
			must(fmt.Sscan(route.Port(), &options.Cluster.Port))
		}
		s := must(server.NewServer(options))
		j.servers = append(j.servers, s)
		s.Start()
		require(s.ReadyForConnections(startTimeout), "JetStream did not start")
	}
	if replicas > 1 {
		eventually(ctx, "JetStream has a leader", func() bool {
			return slices.ContainsFunc(j.servers, func(s *server.Server) bool { return len(s.JetStreamClusterPeers()) == replicas })
		})
	}
	j.connect(j.servers[0])
	created := must(j.client.CreateStream(ctx, jetstream.StreamConfig{Name: stream, Storage: jetstream.FileStorage, Replicas: replicas}))
	if replicas > 1 { // spare it the hop to the leader
		for _, s := range j.servers {
			if s.Name() == created.CachedInfo().Cluster.Leader {
				j.connect(s)
			}
		}
	}
	return use(j)
}

func (j *jet) connect(s *server.Server) {
	conn := must(nats.Connect(s.ClientURL()))
	j.conns = append(j.conns, conn)
	j.client = must(jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(2*recordWindow)))
}

func (j *jet) close() {
	for _, conn := range j.conns {
		conn.Close()
	}
	for _, s := range j.servers {
		s.Shutdown()
		s.WaitForShutdown()
	}
	check(os.RemoveAll(j.dir))
}

// publish keeps a window of messages in flight, and returns at the last ack.
func (j *jet) publish(messages [][]byte, window int) {
	flight := make([]jetstream.PubAckFuture, window)
	for i := range len(messages) + window {
		if i >= window {
			select {
			case <-flight[i%window].Ok():
			case err := <-flight[i%window].Err():
				check(err)
			case <-j.ctx.Done():
				check(j.ctx.Err())
			}
		}
		if i < len(messages) {
			flight[i%window] = must(j.client.PublishAsync(stream, messages[i]))
		}
	}
}

// consume reads the whole stream through an ordered consumer.
func (j *jet) consume() (d digest) {
	s := must(j.client.Stream(j.ctx, stream))
	consumer := must(s.OrderedConsumer(j.ctx, jetstream.OrderedConsumerConfig{}))
	left, done := s.CachedInfo().State.Msgs, make(chan digest, 1)
	var seen digest
	consuming := must(consumer.Consume(func(message jetstream.Msg) {
		for record := range bytes.SplitSeq(message.Data(), []byte("\n")) {
			seen.add(record)
		}
		left--
		if left == 0 {
			done <- seen
		}
	}, jetstream.PullMaxBytes(8<<20)))
	defer consuming.Stop()
	select {
	case d = <-done:
	case <-j.ctx.Done():
		check(j.ctx.Err())
	}
	return d
}

// jetStreamIngest publishes records, perMessage to a message. Packing is not timed.
func (b *bench) jetStreamIngest(records [][]byte, perMessage, replicas int, syncAlways bool) side {
	return func() float64 {
		messages, window := records, recordWindow
		if perMessage > 1 {
			messages, window = nil, packedWindow
			for chunk := range slices.Chunk(records, perMessage) {
				messages = append(messages, bytes.Join(chunk, []byte("\n")))
			}
		}
		return b.withJetStream(replicas, syncAlways, func(j *jet) float64 {
			elapsed := timed(func() { j.publish(messages, window) })
			j.consume().requireSequence("JetStream", records)
			return float64(len(records)) / elapsed
		})
	}
}

// jetStreamAppends has drive publish each record and wait for its synced ack.
func (b *bench) jetStreamAppends(replicas int, records [][]byte, drive func([][]byte, func([]byte) error)) float64 {
	return b.withJetStream(replicas, true, func(j *jet) float64 {
		elapsed := timed(func() {
			drive(records, func(record []byte) error {
				_, err := j.client.Publish(j.ctx, stream, record)
				return err
			})
		})
		j.consume().requireSet("JetStream", records)
		return float64(len(records)) / elapsed
	})
}

const startTimeout = time.Minute

func eventually(ctx context.Context, what string, holds func() bool) {
	for start := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		check(ctx.Err())
		require(time.Since(start) < startTimeout, "gave up waiting until %s", what)
	}
}

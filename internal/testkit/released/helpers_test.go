package released

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/blocks"
	"github.com/weir/weir/cli"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/store/control"
	"github.com/weir/weir/internal/store/node"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/raftrepl"
	"github.com/weir/weir/receiver"
	"github.com/weir/weir/receiver/kafka"
)

// start is where the manual clock stood when the fixtures were begun.
var start = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// memberAddr is only the member's name: it listens on a free port, and has no one to call.
const memberAddr = "127.0.0.1:7001"

var check = expect.NoError

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// A fixture is a directory with a store, and all that was made from it.
type fixture struct {
	*testing.T
	ctx   context.Context
	root  string
	clock *clock.Manual
	store *weir.Store
}

func newFixture(t *testing.T, now time.Time) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return &fixture{T: t, ctx: ctx, root: t.TempDir(), clock: clock.NewManual(now)}
}

func archivePath(version string) string { return filepath.Join("testdata", version+".zip") }

// inEachRelease runs a test of what all fixtures hold, each as its release wrote it.
func inEachRelease(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	for _, version := range []string{"v1", "v2"} {
		t.Run(version, func(t *testing.T) { test(t, unpack(t, version)) })
	}
}

// unpack returns a copy of a fixture, with the clock at second 4.
func unpack(t *testing.T, version string) *fixture {
	t.Parallel()
	f := newFixture(t, start.Add(4*time.Second))
	archive, err := zip.OpenReader(archivePath(version))
	check(t, err)
	defer archive.Close()
	check(t, os.CopyFS(f.root, archive))
	return f
}

func (f *fixture) path(names ...string) string { return filepath.Join(f.root, filepath.Join(names...)) }

func (f *fixture) check(err error) {
	f.Helper()
	check(f.T, err)
}

// open opens a store on the manual clock, with the socket that streamctl uses.
func (f *fixture) open(name string, codec blocks.Codec) {
	f.Helper()
	n, err := node.Open(f.path(name), node.Options{Clock: f.clock, Codec: codec})
	f.check(err)
	f.use(backend.As[weir.Store](control.Serve(n)), nil)
}

func (f *fixture) openMember() {
	f.Helper()
	cluster := raftrepl.New(raftrepl.Options{Addr: memberAddr, Listen: "127.0.0.1:0"})
	f.use(weir.Open(f.path("member"), weir.Options{Cluster: cluster, MustExist: true}))
}

func (f *fixture) use(store *weir.Store, err error) {
	f.Helper()
	f.check(err)
	f.store = store
	f.Cleanup(func() { f.check(store.Close()) })
}

func (f *fixture) backend() backend.Backend { return backend.Of(f.store) }

func (f *fixture) append(stream string, lines ...string) {
	f.Helper()
	f.appendEntry(weir.Entry{Stream: stream}, lines...)
}

func (f *fixture) appendEntry(e weir.Entry, lines ...string) (duplicate bool) {
	f.Helper()
	for _, line := range lines {
		e.Records = append(e.Records, []byte(line))
	}
	ack, err := f.store.AppendAsync(f.ctx, e)
	f.check(err)
	duplicate, err = ack.Wait(f.ctx)
	f.check(err)
	return duplicate
}

// tick lets a second pass, and stores the blocks that end in it.
func (f *fixture) tick() {
	f.Helper()
	f.clock.Advance(time.Second)
	_, err := f.backend().Watch(f.ctx, backend.Watch{Seal: true})
	f.check(err)
}

func (f *fixture) read(stream string, options weir.ReadOptions) (records []weir.Record) {
	f.Helper()
	for record, err := range f.store.Read(f.ctx, stream, options) {
		f.check(err)
		records = append(records, record)
	}
	return records
}

func (f *fixture) lines(stream string) (lines []string) {
	f.Helper()
	for _, record := range f.read(stream, weir.ReadOptions{}) {
		lines = append(lines, string(record.Data))
	}
	return lines
}

func (f *fixture) cursor(stream, source string) []byte {
	f.Helper()
	cursor, err := f.store.Cursor(f.ctx, stream, source)
	f.check(err)
	return cursor
}

// moveCursor gives one source the cursor of another, and returns it.
func (f *fixture) moveCursor(stream, from, to string) string {
	f.Helper()
	cursor := f.cursor(stream, from)
	if len(cursor) == 0 {
		f.Fatalf("%s has no cursor %q", stream, from)
	}
	f.appendEntry(weir.Entry{Stream: stream, Source: to, Cursor: cursor})
	return string(cursor)
}

func (f *fixture) receive(stream string, r receiver.Receiver) {
	f.Helper()
	f.check(receiver.Start(f.ctx, f.store, stream, receiver.Options{}, r).Wait())
}

func (f *fixture) streamctl(args ...string) (stdout string) {
	f.Helper()
	var out, log bytes.Buffer
	cmd := cli.Command(cli.Options{})
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(&log)
	if err := cmd.ExecuteContext(f.ctx); err != nil || f.ctx.Err() != nil {
		f.Fatalf("streamctl %v: %v\n%s%s", args, err, &out, &log)
	}
	return out.String()
}

func (f *fixture) appendToFile(name, text string) {
	f.Helper()
	f.check(os.MkdirAll(filepath.Dir(f.path(name)), 0o700))
	file, err := os.OpenFile(f.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	f.check(err)
	_, err = file.WriteString(text)
	f.check(err)
	f.check(file.Close())
}

// concatenate returns the files that match a pattern, in the order of their names.
func (f *fixture) concatenate(pattern string) string {
	f.Helper()
	names, err := filepath.Glob(f.path(pattern))
	f.check(err)
	var all strings.Builder
	for _, name := range names {
		text, err := os.ReadFile(name)
		f.check(err)
		all.Write(text)
	}
	return all.String()
}

// topic starts a broker whose topic "orders" has two partitions: the first with
// n records, the second with none.
func (f *fixture) topic(n int) (source receiver.Receiver, id [16]byte) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	f.check(err)
	f.Cleanup(broker.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	f.check(err)
	defer client.Close()
	created, err := kadm.NewClient(client).CreateTopic(f.ctx, 2, 1, nil, "orders")
	f.check(err)
	for i := range n {
		f.check(client.ProduceSync(f.ctx, &kgo.Record{Topic: "orders", Value: fmt.Append(nil, "order ", i)}).FirstErr())
	}
	return kafka.New(kafka.Options{Brokers: broker.ListenAddrs(), Topic: "orders", Once: true}), created.ID
}

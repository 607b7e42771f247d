package export

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/node"
	"github.com/weir/weir/internal/testkit/expect"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

var check = expect.NoError

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %.500s, want %.500s", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

var wantErr = expect.Error

func eachFormat(t *testing.T, test func(*testing.T, Format)) {
	for _, format := range []Format{Parquet, JSONLines} {
		t.Run(string(format), func(t *testing.T) { test(t, format) })
	}
}

// A place is a directory on a simulated disk of its own.
type place struct {
	disk.Mount
	t    *testing.T
	mem  *vfs.MemFS
	path string
}

func newPlace(t *testing.T) place {
	mem := vfs.NewCrashableMem()
	mount := disk.NewMount(mem)
	t.Cleanup(mount.Unmount)
	check(t, disk.MkdirAll(mem, mount.Root, 0o700))
	return place{mount, t, mem, mem.PathJoin(mount.Root, "dir")}
}

func (p place) dir() directory { return directory{disk.At(p.path), p.path} }

func (p place) list(folder string) []string {
	names, err := p.dir().files.List(p.dir().join(folder))
	if !errors.Is(err, fs.ErrNotExist) {
		check(p.t, err)
	}
	slices.Sort(names)
	return names
}

// visible returns the paths of the files that Spark or pyarrow would read.
func (p place) visible() (paths []string) {
	hidden := func(name string) bool { return strings.ContainsAny(name[:1], "._") }
	for _, folder := range slices.DeleteFunc(p.list(""), hidden) {
		for _, name := range slices.DeleteFunc(p.list(folder), hidden) {
			paths = append(paths, folder+"/"+name)
		}
	}
	return paths
}

// A readRow has the record as it was stored.
type readRow struct {
	Stream       string
	Offset, Time int64
	Record       string
}

func (p place) rows() (all []readRow) {
	for _, path := range p.visible() {
		data, err := disk.ReadFile(p.dir().files, p.dir().join(path))
		check(p.t, err)
		for _, r := range decode(p.t, path, data) {
			equal(p.t, utf8.Valid(r.Record), true)
			if len(r.Raw) > 0 {
				equal(p.t, string(r.Record), string([]rune(string(r.Raw))))
				r.Record = r.Raw
			}
			all = append(all, readRow{r.Stream, r.Offset, r.Time, string(r.Record)})
		}
	}
	return all
}

func decode(t *testing.T, path string, data []byte) (rows []row) {
	if strings.HasSuffix(path, ".parquet") {
		rows, err := parquet.Read[row](bytes.NewReader(data), int64(len(data)))
		check(t, err)
		return rows
	}
	equal(t, bytes.HasSuffix(data, []byte("\n")), true)
	for line := range bytes.Lines(data) {
		var r struct {
			Stream, Record string
			Offset         int64
			Time           time.Time
			Raw            []byte
		}
		check(t, json.Unmarshal(line, &r))
		rows = append(rows, row{plainRow: plainRow{r.Stream, r.Offset, r.Time.UnixMilli(), []byte(r.Record), r.Raw}})
	}
	return rows
}

// words returns the records, in the order of their files' paths.
func (p place) words() string {
	var words []string
	for _, r := range p.rows() {
		words = append(words, r.Record)
	}
	return strings.Join(words, " ")
}

type store struct {
	*node.Node
	t     *testing.T
	clock *clock.Manual
}

func openStore(t *testing.T, at place, now time.Time) store {
	manual := clock.NewManual(now)
	n, err := node.Open(at.path, node.Options{Clock: manual})
	check(t, err)
	t.Cleanup(func() { check(t, n.Close()) })
	return store{n, t, manual}
}

func newStore(t *testing.T) store { return openStore(t, newPlace(t), noon) }

// addBlock returns the rows that an export should have for it.
func (s store) addBlock(stream string, records ...string) (rows []readRow) {
	entry := backend.Entry{Stream: stream}
	for _, record := range records {
		entry.Records = append(entry.Records, []byte(record))
	}
	_, err := s.Append(s.t.Context(), entry)
	check(s.t, err)
	check(s.t, s.Settle(s.t.Context(), backend.Settling{}))
	view, err := s.Watch(s.t.Context(), backend.Watch{Streams: []string{stream}})
	check(s.t, err)
	now := view.Streams[stream]
	for i, record := range records {
		rows = append(rows, readRow{stream, int64(now.Next) - int64(len(records)-i), now.LastTime, record})
	}
	return rows
}

// add stores each word as a block of stream s, 5 hours after the one before.
func (s store) add(words string) (times []time.Time) {
	for word := range strings.FieldsSeq(words) {
		times = append(times, clock.Time(s.addBlock("s", word)[0].Time))
		s.clock.Advance(5 * time.Hour)
	}
	return times
}

func (s store) trim(before uint64) {
	machine := s.Parts().Machine
	trim := &fsm.Trim{Stream: "s", Before: before, Force: true, Created: machine.Stream("s").Created}
	_, err := fsm.NewLocal(machine).Submit(s.t.Context(), fsm.Command{Trim: trim})
	check(s.t, err)
}

func (s store) try(to place, o Options) (Summary, error) {
	if o.Stream == "" {
		o.Stream = "s"
	}
	return Write(s.t.Context(), s, to.path, o)
}

func (s store) export(to place, o Options) Summary {
	s.t.Helper()
	added, err := s.try(to, o)
	check(s.t, err)
	return added
}

func (s store) refuse(to place, o Options, kind error, mention string) {
	s.t.Helper()
	_, err := s.try(to, o)
	wantErr(s.t, err, kind, mention)
}

// awkwardRecords are those that a careless writer or reader would alter.
func awkwardRecords() []string {
	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	return []string{
		"plain text", "", " padded ", "naïve 日本語 😀", "two\nlines\r\n", `"quoted" \n \`, "\x00\x7f\u0085\u2028", "\ufeffmark", "\ufffd",
		"caf\xe9", "\xed\xa0\x80", "cut \xe6\x97", string(everyByte), `{"city":"Oslo","n":"1"}`, "null", "2030-01-01", strings.Repeat("long ", 60_000),
	}
}

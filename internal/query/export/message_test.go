package export

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/fsm"
)

// everyKindOfMessage ends with a tombstone that readers of plain records do not get.
func everyKindOfMessage() []backend.Message {
	return []backend.Message{
		{Data: []byte("plain")},
		{Data: []byte("empty key"), Key: []byte{}, HasPartition: true, Time: time.Unix(0, 0).UTC()},
		{Data: []byte("all"), Key: []byte("k\xff"), HasPartition: true, Partition: 7, Time: noon.Add(1500 * time.Microsecond), Headers: []backend.MessageHeader{
			{Name: "b", Value: []byte("1")}, {Name: "a"}, {Name: "b", Value: []byte{}}, {Name: "\xfe", Value: []byte{0xff}},
		}},
		{Key: []byte("k"), Tombstone: true},
	}
}

func (s store) addMessages(messages []backend.Message) {
	entry := backend.Entry{Stream: "s"}
	check(s.t, backend.SetMessages(&entry, messages))
	_, err := s.Append(s.t.Context(), entry)
	check(s.t, err)
	check(s.t, s.Settle(s.t.Context(), backend.Settling{}))
}

func (p place) only() []byte {
	equal(p.t, len(p.visible()), 1)
	data, err := disk.ReadFile(p.mem, p.dir().join(p.visible()[0]))
	check(p.t, err)
	return data
}

func TestMessagesAsJSONLines(t *testing.T) {
	s, out := newStore(t), newPlace(t)
	s.addMessages(everyKindOfMessage())
	equal(t, s.export(out, Options{Format: JSONLines, Messages: true}).Records, 4)
	equal(t, strings.ReplaceAll(string(out.only()), `"time":"2030-01-01T12:00:00.200Z",`, ""), `{"stream":"s","offset":0,"record":"plain"}
{"stream":"s","offset":1,"record":"empty key","key":"","message_time":"1970-01-01T00:00:00Z","partition":0}
{"stream":"s","offset":2,"record":"all","key":"k\ufffd","key_raw":"a/8=","headers":[{"name":"b","value":"1"},{"name":"a","value":null},{"name":"b","value":""},`+
		`{"name":"\ufffd","name_raw":"/g==","value":"\ufffd","value_raw":"/w=="}],"message_time":"2030-01-01T12:00:00.0015Z","partition":7}
{"stream":"s","offset":3,"record":"","tombstone":true,"key":"k"}
`)
}

func TestMessagesAsParquet(t *testing.T) {
	s, out, want := newStore(t), newPlace(t), everyKindOfMessage()
	s.addMessages(want)
	s.export(out, Options{Messages: true})
	exact := func(text *string, raw []byte) []byte {
		if len(raw) > 0 {
			return raw
		} else if text == nil {
			return nil
		}
		return []byte(*text)
	}
	var got []backend.Message
	for _, r := range decode(t, ".parquet", out.only()) {
		m := backend.Message{Key: exact(r.Key, r.KeyRaw), Tombstone: r.Tombstone, Data: append([]byte(nil), r.Record...)}
		for _, h := range r.Headers {
			m.Headers = append(m.Headers, backend.MessageHeader{Name: string(exact(&h.Name, h.NameRaw)), Value: exact(h.Value, h.ValueRaw)})
		}
		if r.MessageTime != nil {
			m.Time = time.UnixMicro(*r.MessageTime).UTC()
		}
		if r.Partition != nil {
			m.HasPartition, m.Partition = true, *r.Partition
		}
		got = append(got, m)
	}
	equal(t, got, want)
}

func TestStoreWithoutMessagesKeepsTheReleasedColumns(t *testing.T) {
	s, out := newStore(t), newPlace(t)
	s.add("a")
	s.export(out, Options{Messages: true})
	file, err := parquet.OpenFile(bytes.NewReader(out.only()), int64(len(out.only())))
	check(t, err)
	equal(t, file.Schema().Columns(), [][]string{{"stream"}, {"offset"}, {"time"}, {"record"}, {"raw"}})
}

func TestAnotherEngineGetsWhatAJobOnLinesWould(t *testing.T) {
	s, out := newStore(t), newPlace(t)
	s.addMessages(everyKindOfMessage())
	s.export(out, Options{})
	equal(t, out.words(), "plain empty key all ") // the tombstone is an empty record
}

// merge puts one block in the place of all, as a leader does with small ones.
func (s store) merge() {
	ctx := s.t.Context()
	check(s.t, s.RatchetFormat(ctx, format.V2))
	refs, err := s.Blocks(ctx, backend.BlockQuery{Stream: "s"})
	check(s.t, err)
	var out blocks.Builder
	for _, ref := range refs {
		records, err := backend.ReadBlock(ctx, s, "s", ref)
		check(s.t, err)
		for _, record := range records.Values() {
			out.Add(record)
		}
	}
	merge := fsm.Command{Rewrite: new(backend.NewRewrite("s", refs, &out)), Block: out.Encode(nil, blocks.None)}
	_, err = fsm.NewLocal(s.Parts().Machine).Submit(ctx, merge)
	check(s.t, err)
	refs, err = s.Blocks(ctx, backend.BlockQuery{Stream: "s"})
	check(s.t, err)
	equal(s.t, len(refs), 1)
}

func TestBlocksThatAreMergedAcrossFiles(t *testing.T) {
	s, out := newStore(t), newPlace(t)
	check(t, s.RatchetFormat(t.Context(), format.V2))
	for _, word := range []string{"a", "b", "c"} {
		s.addBlock("s", word)
		s.export(out, Options{})
	}
	s.addBlock("s", "d")
	s.merge()
	check(t, out.mem.Remove(out.dir().join(out.visible()[1])))
	equal(t, s.export(out, Options{}).Records, 2)
	equal(t, out.words(), "a b c d")
}

type logged struct {
	backend.Backend
	logger *slog.Logger
}

func (l logged) Logger() *slog.Logger { return l.logger }

func (s store) erase(offsets ...backend.Stretch) {
	_, _, err := backend.Erase(s.t.Context(), s, backend.EraseRequest{Stream: "s", Offsets: offsets})
	check(s.t, err)
}

func TestErasedRecordsAreNoGap(t *testing.T) {
	eachFormat(t, func(t *testing.T, format Format) {
		s, out := newStore(t), newPlace(t)
		export := func(records int64, warnings int) {
			t.Helper()
			var log bytes.Buffer
			added, err := Write(t.Context(), logged{s, slog.New(slog.NewTextHandler(&log, nil))}, out.path, Options{Stream: "s", Format: format, Messages: true})
			check(t, err)
			equal(t, added.Records, records)
			equal(t, strings.Count(log.String(), "records were erased"), warnings)
		}
		s.add("a b c  d e f g h  i j k l") // on three days
		s.erase(backend.Stretch{Start: 0, End: 1}, backend.Stretch{Start: 3, End: 8}, backend.Stretch{Start: 11, End: 12})
		export(5, 1)
		equal(t, out.words(), "b c i j k")
		equal(t, len(out.visible()), 2)
		export(0, 0)

		s.erase(backend.Stretch{Start: 10, End: 11})
		check(t, out.mem.Remove(out.dir().join(out.visible()[1])))
		export(2, 1)
		s.trim(12)
		s.add("m")
		export(1, 0)
		equal(t, out.words(), "b c i j m")
	})
}

func (s store) remake(words string) {
	check(s.t, s.RemoveStream(s.t.Context(), "s"))
	s.add(words)
}

func TestStreamThatIsMadeAgainIsRefused(t *testing.T) {
	s, out := newStore(t), newPlace(t)
	s.add("a")
	s.export(out, Options{})
	s.remake("x y z")
	s.trim(1) // which hides the time of the block that the export has reached
	s.refuse(out, Options{}, fault.ErrInvalid, "which was removed")
	equal(t, out.words(), "a")

	out = newPlace(t)
	s.export(out, Options{})
	equal(t, s.export(out, Options{}), Summary{})
	equal(t, out.words(), "y z")
}

// A remade store removes the stream and makes it again before it first lists its blocks.
type remade struct {
	store
	words string
	done  *bool
}

func (r remade) Blocks(ctx context.Context, q backend.BlockQuery) ([]backend.BlockRef, error) {
	if !*r.done {
		*r.done = true
		r.remake(r.words)
	}
	return r.store.Blocks(ctx, q)
}

func TestRemovalThatOvertakesAnExport(t *testing.T) {
	for _, words := range []string{"", "x y z"} {
		s, out := newStore(t), newPlace(t)
		s.add("a b c d")
		_, err := Write(t.Context(), remade{s, words, new(bool)}, out.path, Options{Stream: "s"})
		wantErr(t, err, fault.ErrNotFound, "removed during the export")
		equal(t, out.words(), "")
	}
}

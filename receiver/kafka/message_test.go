package kafka_test

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/receiver"
)

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

func (r *rig) send(records ...*kgo.Record) {
	r.Helper()
	for _, record := range records {
		if record.Timestamp.IsZero() {
			record.Timestamp = noon
		}
	}
	must(r, r.client.ProduceSync(r.Context(), records...).FirstErr())
}

func (r *rig) wantMessages(want ...string) {
	r.Helper()
	var got []string
	for m, err := range r.store.ReadMessages(r.Context(), stream, weir.ReadOptions{}) {
		must(r, err)
		got = append(got, string((*backend.Message)(&m).AppendJSON(nil)))
	}
	if !slices.Equal(got, want) {
		r.Fatalf("stored\n%.2000s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (r *rig) wantFormat(want format.Version) {
	r.Helper()
	info, err := backend.Of(r.store).Info(r.Context())
	if must(r, err); info.Format != want {
		r.Fatalf("the format version is %d, want %d", info.Format, want)
	}
}

const atNoon = `,"message_time":"2026-01-05T12:00:00Z","partition":0`

func TestMessagesAreStoredWhole(t *testing.T) {
	r := onFake(t, 2)
	r.send(&kgo.Record{Key: []byte{}, Value: []byte{}}, &kgo.Record{}, &kgo.Record{Key: []byte("gone")})
	must(t, r.drain())
	r.send(&kgo.Record{Partition: 1, Key: []byte("k"), Value: []byte("v"), Timestamp: time.UnixMilli(0),
		Headers: []kgo.RecordHeader{{Key: "b", Value: []byte("1")}, {Key: "a"}, {Key: "b", Value: []byte{}}}},
		&kgo.Record{Partition: 1, Value: []byte("untimed"), Timestamp: time.UnixMilli(-1)})
	r.wantDrained("", "", "", "v", "untimed")
	r.wantMessages(`"record":"","key":""`+atNoon, `"record":"","tombstone":true`+atNoon, `"record":"","tombstone":true,"key":"gone"`+atNoon,
		`"record":"v","key":"k","headers":[{"name":"b","value":"1"},{"name":"a","value":null},{"name":"b","value":""}],"message_time":"1970-01-01T00:00:00Z","partition":1`,
		`"record":"untimed","partition":1`)
	r.wantFormat(format.V2)
}

func TestValuesOnlyLeavesTheFormatAlone(t *testing.T) {
	r := onFake(t, 1)
	r.options.ValuesOnly = true
	r.send(&kgo.Record{Key: make([]byte, weir.MaxKeyBytes+1), Value: []byte("v")}, &kgo.Record{Key: []byte("gone")})
	must(t, r.drain())
	r.wantMessages(`"record":"v"`, `"record":""`)
	r.wantFormat(format.Released)
}

// A mixedCluster cannot raise its format version until it is upgraded.
type mixedCluster struct {
	backend.Backend
	upgraded atomic.Bool
}

func (c *mixedCluster) RatchetFormat(ctx context.Context, v format.Version) error {
	if !c.upgraded.Load() {
		return fault.New(fault.ErrOlderMember, "node 3 is old")
	}
	return c.Backend.RatchetFormat(ctx, v)
}

func TestOnlyValuesAreStoredUntilAnOlderMemberIsUpgraded(t *testing.T) {
	r := onFake(t, 1)
	cluster := &mixedCluster{Backend: backend.Of(r.store)}
	r.store = backend.As[weir.Store](cluster)
	s := r.start(receiver.Options{}, r.options)
	for i, value := range []string{"a", "b"} {
		r.send(kgo.KeyStringRecord("k", value), &kgo.Record{Key: []byte("gone")})
		r.awaitRecords(s, 2*i+2)
	}
	r.wantFormat(format.Released)
	r.wantWarning("node 3 is old")
	cluster.upgraded.Store(true)
	r.send(kgo.KeyStringRecord("k", "c"))
	r.awaitRecords(s, 5)
	s.Stop()
	must(t, s.Wait())
	r.wantMessages(`"record":"a"`, `"record":""`, `"record":"b"`, `"record":""`, `"record":"c","key":"k"`+atNoon)
	r.wantWarning("kept from here on")
	if warnings := strings.Count(r.log.text.String(), "only values are stored"); warnings != 1 || s.Status()[0].Restarts != 0 {
		t.Errorf("%d warnings and %d restarts, want one and none", warnings, s.Status()[0].Restarts)
	}
}

func TestOversizedMessageKeepsWhatFits(t *testing.T) {
	large := strings.Repeat("v", weir.MaxAppendBytes-100)
	for warning, c := range map[string]struct {
		record *kgo.Record
		want   string
	}{
		"as its value alone: a key of 1048577 bytes": {&kgo.Record{Key: make([]byte, weir.MaxKeyBytes+1), Value: []byte("v")}, `"record":"v"`},
		"without its headers":                        {&kgo.Record{Key: []byte("k"), Value: []byte("v"), Headers: make([]kgo.RecordHeader, weir.MaxHeaders+1)}, `"record":"v","key":"k"` + atNoon},
		"as its value alone: it has":                 {&kgo.Record{Key: make([]byte, 100), Value: []byte(large)}, `"record":"` + large + `"`},
	} {
		t.Run(warning, func(t *testing.T) {
			r := onFake(t, 1)
			r.send(c.record, kgo.StringRecord("after"))
			must(t, r.drain())
			r.wantMessages(c.want, `"record":"after"`+atNoon)
			r.wantWarning("offset 0 of partition 0 is stored " + warning)
		})
	}
}

func TestTimestampInAnotherUnitIsNeverStoredAsAnotherTime(t *testing.T) {
	r := onFake(t, 1)
	r.fake.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		const checksum, checked, firstTimestamp = 17, 21, 27 // places in a batch
		batch := request.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records
		binary.BigEndian.PutUint64(batch[firstTimestamp:], uint64(noon.UnixMicro()))
		binary.BigEndian.PutUint32(batch[checksum:], crc32.Checksum(batch[checked:], crc32.MakeTable(crc32.Castagnoli)))
		return nil, nil, false
	})
	r.send(kgo.KeyStringRecord("k", "v"))
	must(t, r.drain())
	r.wantMessages(`"record":"v","key":"k","partition":0`)
	r.wantWarning("stored without one")
}

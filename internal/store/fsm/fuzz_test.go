package fsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/table"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/internal/testkit/fuzztest"
)

// allowance covers one decompressed block, and Pebble's memory tables.
func allowance(input []byte) int { return 24<<20 + 1024*len(input) }

// FuzzCommand applies a command to a machine that has something in every table.
func FuzzCommand(f *testing.F) {
	runs := func(runs ...Run) Command {
		c := put(200, 2, 1, plain("a b")...)
		c.Put.Runs = runs
		return c
	}
	for _, c := range append(history(),
		put(200, 1, 4, plain("repeat", "d e", "f g")...), put(200, 2, 1, numbered("d", 3), continued("e", "1", "2")),
		commit("2", 2, 3000, "sum/new"), stage("2", 1, "more"), Command{Seal: 3 * leapThreshold, Expire: &Expire{}},
		Command{Configure: &Configure{Stream: "t", Format: "csv"}}, Command{Reset: &backend.Reset{Job: "j", Operator: "sum"}},
		Command{Retain: &Retain{Stream: "s", Retention: backend.Retention{Age: 1, Bytes: 2}}}, Command{Trim: &Trim{Stream: "s", Before: 2, Force: true}},
		draft("2", 2, 1, "sum/new=3"), fold(1),
		runs(Run{Appends: 1, Records: -1}, Run{Appends: 1, Records: 3}), runs(Run{Appends: 1, Records: math.MaxInt}),
	) {
		f.Add(c.Encode(), true)
	}
	f.Fuzz(func(t *testing.T, data []byte, mendChecksum bool) {
		if mendChecksum {
			data = mendBlock(bytes.Clone(data))
		}
		var c Command
		var err error
		fuzztest.Bounded(t, 256<<10+1024*len(data), func() { c, err = DecodeCommand(data) })
		if fuzztest.Refused(t, err) {
			return
		}
		if again, err := DecodeCommand(c.Encode()); err != nil || !bytes.Equal(again.Encode(), c.Encode()) {
			t.Fatalf("%+v comes back as %+v, %v", c, again, err)
		}
		r := rigAfter(t, history())
		before := r.dump()
		var results []Result
		fuzztest.Bounded(t, allowance(data), func() { results, err = r.Apply(Entry{Index: r.Header().Applied + 1, Command: data}) })
		if fuzztest.Refused(t, err) || results[0].Refusal != nil {
			expect.Equal(t, r.dump(), before)
		}
		reopened, err := Open(r.db)
		check(t, err)
		expect.Equal(t, reopened.Header(), r.Header())
		expect.Equal(t, reopened.Streams(), r.Streams())
		for _, s := range r.Streams() {
			next := s.First
			for _, ref := range r.blocks(backend.BlockQuery{Stream: s.Name, Offset: s.First}) {
				// Readers size their buffers by these.
				if ref.Offset != next || ref.Records <= 0 || ref.Records > 16<<20 || ref.Bytes < 0 || ref.Bytes > 16<<20 {
					t.Fatalf("%+v at offset %d", ref, next)
				}
				next = ref.End()
			}
			expect.Equal(t, next, s.Next)
		}
		r.readEverything()
	})
}

// FuzzSnapshot gives Import rows, each a key and a value with a length byte
// before it, in pieces of a few.
func FuzzSnapshot(f *testing.F) {
	for _, commands := range []int{2, staged, len(history())} {
		f.Add(exportedRows(f, history()[:commands]), uint8(commands), true)
	}
	whole := exportedRows(f, history())
	for _, row := range []string{"\x02k\xff\x00", "\x04bs\x00\xff\x00", "\x03ns\x00\x01\xff", "\x01h\x03\xa1\x01\x09"} {
		f.Add(slices.Concat(whole, []byte(row)), uint8(0), false)
	}
	f.Fuzz(func(t *testing.T, rows []byte, perPiece uint8, mendChecksums bool) {
		var pieces []backend.Piece
		for i, rest := 0, bytes.Clone(rows); len(rest) > 0; i++ {
			if i%(int(perPiece)+1) == 0 {
				pieces = append(pieces, backend.Piece{})
			}
			k, value := cutField(&rest), cutField(&rest)
			if mendChecksums && len(k) > 0 && k[0] == table.Payload {
				mendBlock(value)
			}
			p := &pieces[len(pieces)-1]
			p.Keys, p.Values = append(p.Keys, k), append(p.Values, value)
		}
		r := rigAfter(t, history()[:2])
		header, before := r.Header(), r.dump()
		var err error
		fuzztest.Bounded(t, allowance(rows), func() { err = r.take(append(pieces, backend.Piece{Last: true})) })
		if fuzztest.Refused(t, err) {
			after := r.dump()
			maps.DeleteFunc(after, func(k, _ string) bool {
				_, had := before[k]
				return !had && (k[0] == table.Payload || k[0] == table.Kept || k[0] == table.Incoming)
			})
			expect.Equal(t, r.Header(), header)
			expect.Equal(t, after, before)
		}
		check(t, r.Err())
		reopened, err := Open(r.db)
		check(t, err)
		expect.Equal(t, reopened.Header(), r.Header())
		r.readEverything()
	})
}

func cutField(rest *[]byte) (field []byte) {
	if data := *rest; len(data) > 0 {
		end := min(1+int(data[0]), len(data))
		field, *rest = data[1:end], data[end:]
	}
	return field
}

func exportedRows(f *testing.F, commands []Command) (rows []byte) {
	mount := disk.NewMount(vfs.NewMem())
	defer mount.Unmount()
	db, err := kv.Open(mount.Root, kv.Options{})
	if err != nil {
		f.Fatal(err)
	}
	m, openErr := Open(db)
	_, submitErr := NewLocal(m).Submit(f.Context(), commands...)
	err = m.Export(0, func(p backend.Piece) error {
		for i := range p.Keys {
			for _, field := range [][]byte{p.Keys[i], p.Values[i]} {
				if len(field) > math.MaxUint8 {
					return errors.New("a seed has a field that is too long")
				}
				rows = append(append(rows, byte(len(field))), field...)
			}
		}
		return nil
	})
	if err = errors.Join(openErr, submitErr, err, db.Close()); err != nil {
		f.Fatal(err)
	}
	return rows
}

func mendBlock(command []byte) []byte {
	if _, block, err := splitCommand(command); err == nil && len(block) >= 4 {
		binary.LittleEndian.PutUint32(block, crc32.Checksum(block[4:], crc32.MakeTable(crc32.Castagnoli)))
	}
	return command
}

// readEverything wants an answer, or an error that says why there is none.
func (r *rig) readEverything() {
	explained := func(err error) {
		if !errors.Is(err, fault.ErrGap) {
			fuzztest.Refused(r.t, err)
		}
	}
	for _, s := range r.Streams() {
		for _, after := range []int64{0, s.FirstTime, s.LastTime - 1} {
			refs, err := r.Blocks(backend.BlockQuery{Stream: s.Name, After: after})
			explained(err)
			for _, ref := range refs {
				explained(r.ViewBlock(ref.Index, func(encoded []byte) error {
					block, err := blocks.Decode(encoded)
					if kept := len(slices.Collect(ref.Kept(block).All())); kept > block.Len() {
						r.t.Fatalf("%d of %d records are kept", kept, block.Len())
					}
					return err
				}))
			}
		}
		_, err := r.Sources(s.Name, 10)
		explained(err)
		_, err = r.Position(s.Name, "p", "")
		explained(err)
	}
	_, err := r.Leaps(0, 0)
	explained(err)
	explained(r.Export(0, func(p backend.Piece) error {
		_, err := wire.Decode[backend.Piece](wire.Encode(p))
		return err
	}))
}

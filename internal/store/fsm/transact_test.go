package fsm

import (
	"testing"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/testkit/expect"
)

func newLatestRig(t *testing.T) *rig {
	r := newRig(t)
	r.do(Command{Ratchet: &Ratchet{Version: format.Latest}})
	return r
}

// prompt is put as a member of a cluster sends it.
func prompt(first, answered uint64, appends ...words) Command {
	c := put(200, 1, first, appends...)
	c.Put.Joins, c.Put.Answered = true, &answered
	return c
}

func expecting(offset uint64, text string) words { return words{text, backend.Claim{Expect: &offset}} }

// transacting appends to stream "s".
func transacting(number uint64, w words) []Command {
	b, writer := encodeWords(w), Writer{Node: "n", Generation: 1}
	return []Command{
		{Prepare: &Prepare{Writer: writer, Number: number, Stream: "s", Records: b.Len(), Bytes: b.Bytes()}, Block: b.Encode(nil, blocks.None)},
		{Transact: &Transact{Writer: writer, Number: number, Parts: []Part{{Stream: "s", Records: b.Len(), Claim: w.claim}}}},
	}
}

func TestGroupThatIsSentAgainGetsTheSameAnswers(t *testing.T) {
	r := newLatestRig(t)
	group := []Command{prompt(1, 0, expecting(0, "a b"), expecting(0, "late")), prompt(3, 0, expecting(2, "c"))}
	group = append(append(group, transacting(1, expecting(0, "late"))...), transacting(2, expecting(3, "d"))...)
	for range 2 {
		var offsets [][]uint64
		var refused []int
		for i, c := range group {
			result := r.submit(c)
			offsets = append(offsets, result.Receipt.Offsets)
			for _, v := range result.Verdicts {
				expect.Error(t, v.Refusal, fault.ErrOffset)
				refused = append(refused, i)
			}
		}
		expect.Equal(t, offsets, [][]uint64{{0}, {2}, nil, nil, nil, {3}})
		expect.Equal(t, refused, []int{0, 3})
		r.wantWords("s", "a b c d")
	}
}

func TestTransactionDoesNotOvertakeAnother(t *testing.T) {
	r := newLatestRig(t)
	first, second := transacting(1, words{text: "a"}), transacting(2, words{text: "b"})
	r.do(second[0])
	r.refuse(second[1], fault.ErrCorrupt)
	r.do(append(first, second...)...)
	r.wantWords("s", "a b")
}

func TestLateCopyOfWhatMayBeErasedAsksForAnotherPurge(t *testing.T) {
	r := newLatestRig(t)
	old, prepared := prompt(1, 0, plain("a")...), transacting(1, words{text: "b"})
	r.do(old)
	r.do(prepared...)
	both := encodeWords(plain("a b")...)
	merge := Command{Rewrite: new(backend.NewRewrite("s", r.blocks(backend.BlockQuery{Stream: "s"}), &both)), Block: both.Encode(nil, blocks.None)}
	r.do(merge, old, prepared[0])
	expect.Equal(t, r.Header().Purge, 0)

	r.do(Command{Purge: &backend.Erasure{ID: "e", Stream: "s"}})
	for _, late := range []Command{old, prepared[0], merge} {
		r.submit(late)
		expect.Equal(t, r.Header().Purge, r.Header().Applied)
	}
	recent, purge := prompt(2, 1, plain("c")...), r.Header().Purge
	r.do(recent, recent)
	expect.Equal(t, r.Header().Purge, purge)
	r.wantWords("s", "a b c")
}

func TestLateCommandsSpareANewStreamOfTheSameName(t *testing.T) {
	r := newLatestRig(t)
	old := prompt(1, 0, plain("a")...)
	r.do(old)
	created := r.Stream("s").Created
	remove := Command{Remove: &Remove{Stream: "s", Created: created}}
	r.do(remove, prompt(2, 1, plain("b")...), remove, old, Command{Trim: &Trim{Stream: "s", Before: 9, Created: created}})
	r.wantWords("s", "b")
}

func TestNewFieldsNeedTheirVersion(t *testing.T) {
	r := newRig(t)
	for _, c := range append(transacting(1, words{text: "a"}), prompt(1, 0, plain("a")...), put(200, 1, 1, expecting(0, "a")),
		Command{Rewrite: &backend.Rewrite{}}, Command{Purge: &backend.Erasure{}}, Command{Remove: &Remove{}}, Command{Trim: &Trim{Created: 1}},
		Command{Stage: &backend.Stage{Contents: backend.Contents{MetaBytes: 1}}}, Command{Put: &Put{Contents: backend.Contents{MetaBytes: 1}}}) {
		expect.Equal(t, c.Encode()[0], byte(format.V2))
		r.refuse(c, fault.ErrInvalid)
	}
}

func TestBlockThatComesDuringAMergeIsMergedWithIt(t *testing.T) {
	r := newLatestRig(t)
	r.do(prompt(1, 0, plain("a")...), prompt(2, 1, plain("b")...))
	both := encodeWords(plain("a b")...)
	merge := backend.NewRewrite("s", r.blocks(backend.BlockQuery{Stream: "s"}), &both)
	merge.Merged = 2
	r.do(prompt(3, 2, plain("c")...), Command{Rewrite: &merge, Block: both.Encode(nil, blocks.None)})
	expect.Equal(t, len(r.blocks(backend.BlockQuery{Stream: "s", Offset: r.Stream("s").Unmerged.Start})), 2)
}

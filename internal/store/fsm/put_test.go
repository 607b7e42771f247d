package fsm

import (
	"errors"
	"strings"
	"testing"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/store/table"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestEveryOverlapIsSkippedAppendByAppend(t *testing.T) {
	appends := plain("a b", "c d", "e f", "", "g", "h i j")
	appends[4].claim = backend.Claim{Producer: "p", Sequence: 1}
	for applied := range len(appends) + 1 {
		for from := range applied + 1 {
			r := newRig(t)
			r.do(put(200, 1, 1, appends[:applied]...))
			expect.Equal(t, r.submit(put(400, 1, uint64(from+1), appends[from:]...)).Refusal, nil)
			r.wantWords("s", "a b c d e f g h i j")
		}
	}
}

func TestGapsAreRefusedAndOldGenerationsSkipped(t *testing.T) {
	r := newRig(t)
	r.do(put(200, 1, 1, plain("a")...))
	gap := put(400, 1, 3, plain("x")...)
	gap.Seal = 400
	r.refuse(gap, fault.ErrCorrupt)
	r.refuse(put(400, 2, 2, plain("x")...), fault.ErrCorrupt)
	r.do(put(400, 2, 1, plain("b")...), put(400, 1, 1, plain("a")...))

	other := put(400, 1, 1, plain("c")...)
	other.Put.Writer.Node = "other"
	r.do(other)
	r.wantWords("s", "a b c")
}

func numbered(text string, sequence uint64) words {
	return words{text, backend.Claim{Producer: "p", Sequence: sequence}}
}

func continued(text, from, to string) words {
	return words{text, backend.Claim{Source: "f", From: []byte(from), To: []byte(to)}}
}

func TestVerdictsAtApply(t *testing.T) {
	r := newRig(t)
	r.do(put(200, 1, 1, numbered("a", 1)))
	result := r.submit(put(400, 1, 2,
		numbered("repeat", 1), numbered("too far", 3), numbered("b c", 2), numbered("repeat", 2),
		continued("d", "", "1"), continued("stale", "", "9"), continued("e", "1", "2"),
		words{"half right", backend.Claim{Producer: "p", Sequence: 3, Source: "f", To: []byte("9")}},
	))
	want := []table.Verdict{{Position: 2, Refusal: nil}, {Position: 3, Refusal: fault.ErrSequence}, {Position: 5, Refusal: nil}, {Position: 7, Refusal: fault.ErrCursor}, {Position: 9, Refusal: fault.ErrCursor}}
	expect.Equal(t, len(result.Verdicts), len(want))
	for i, got := range result.Verdicts {
		if got.Position != want[i].Position || !errors.Is(got.Refusal, want[i].Refusal) {
			t.Errorf("got %v, want %v", got, want[i])
		}
	}
	r.wantWords("s", "a b c d e")
	expect.Equal(t, r.position("f"), backend.Position{Sequence: 2, Cursor: []byte("2"), Next: 5})
}

func TestIdleProducersExpireButDecidedAppendsStand(t *testing.T) {
	r := newRig(t)
	now := 100 * leapThreshold
	r.do(put(now, 1, 1, numbered("a", 1), continued("b", "", "1")))
	for range backend.ProducerLifetime.Milliseconds() / leapThreshold {
		now += leapThreshold
		r.do(Command{Seal: now})
	}
	expect.Equal(t, r.Header().ExpiryIsDue(), true)
	r.do(Command{Expire: &Expire{}})
	expect.Equal(t, r.Header().ExpiryIsDue(), false)
	expect.Equal(t, r.position("").Sequence, 1)

	r.do(Command{Seal: now + 1}, Command{Expire: &Expire{}})
	expect.Equal(t, r.position("f"), backend.Position{Cursor: []byte("1"), Next: 2})

	acknowledged := put(now+200, 1, 3, numbered("c", 2))
	acknowledged.Put.Decided = true
	r.do(acknowledged)
	r.wantWords("s", "a b c")
	expect.Equal(t, r.position("").Sequence, 2)
}

func TestBlocksComeInPages(t *testing.T) {
	r := newRig(t)
	for i, time := range []int64{200, 400, 400, 800} {
		r.do(put(time, 1, uint64(i+1), plain("x y")...))
	}
	for q, want := range map[backend.BlockQuery]string{
		{}: "0246", {Limit: 2}: "02", {Offset: 3}: "246", {Offset: 8}: "", {After: 200}: "246",
		{After: 400}: "6", {After: 800}: "", {After: 200, Offset: 4}: "46", {After: -1}: "0246",
	} {
		var offsets strings.Builder
		q.Stream = "s"
		for _, ref := range r.blocks(q) {
			offsets.WriteByte('0' + byte(ref.Offset))
		}
		expect.Equal(t, offsets.String(), want)
	}
}

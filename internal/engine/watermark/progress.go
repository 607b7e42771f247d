package watermark

import (
	"fmt"
	"slices"
	"time"
)

// Event times lie strictly between these, which leaves room for arithmetic.
const (
	Before = -1 << 60
	After  = 1 << 60
)

// CheckTime refuses a time that does not lie well between Before and After.
func CheckTime(t time.Time) error {
	if seconds := t.Unix(); seconds <= Before/2000 || seconds >= After/2000 {
		return fmt.Errorf("its time, %v, is out of range", t)
	}
	return nil
}

// witnesses is how many later events bear out a jump in event time.
const witnesses = 4

// DefaultQuiet is that of a Guard, unless the user has another.
const DefaultQuiet = time.Minute

// A Guard says what counts as a jump in event time, and after how much batch time
// without any event one is believed.
type Guard struct{ Jump, Quiet int64 }

// Progress is how far a sequence of events has come. One wrong date must not make
// all later events late, and in old data batch time cannot tell that it is wrong.
// So a time far beyond all earlier ones is doubted, until later events bear it out
// or go back to before it.
type Progress struct {
	Greatest  int64   `cbor:"1,keyasint"` // of the times that count
	LastEvent int64   `cbor:"2,keyasint"` // the last batch with any event
	Doubted   []int64 `cbor:"3,keyasint,omitempty"`

	// For the batch in hand: what makes a jump, Greatest at its start, and the times
	// that batch time explains.
	jump, before, from, to int64
}

// GreatestAt returns the greatest time that counts at batch time t, if no event comes.
func (p *Progress) GreatestAt(t int64, g Guard) int64 {
	if len(p.Doubted) > 0 && t >= p.LastEvent+g.Quiet {
		return p.Doubted[len(p.Doubted)-1]
	}
	return p.Greatest
}

// Believe ends all doubt.
func (p *Progress) Believe() { p.Greatest, p.Doubted = p.GreatestAt(After, Guard{}), nil }

// Begin starts batch t, which has events and comes a step after the one before. Now
// is t on the clocks by which those are dated.
func (p *Progress) Begin(t, now, step int64, g Guard) {
	if t-step >= p.LastEvent+g.Quiet {
		p.Believe()
	}
	p.jump, p.before, p.from, p.to = g.Jump, p.Greatest, Before, p.Greatest+g.Jump+t-p.LastEvent
	if p.Greatest == Before {
		p.from, p.to = now-g.Jump, After
	}
	p.LastEvent = t
}

// See takes the time of the next event.
func (p *Progress) See(at int64) {
	if len(p.Doubted) == 0 && at <= p.Greatest+p.jump {
		p.Greatest = max(p.Greatest, at)
		return
	}
	if at < p.Greatest-p.jump { // a straggler says nothing of the present
		return
	}
	p.Doubted = slices.DeleteFunc(p.Doubted, func(d int64) bool { return d > at+p.jump })
	place, _ := slices.BinarySearch(p.Doubted, at)
	p.Doubted = slices.Insert(p.Doubted, place, at)
	p.settle(func(int64) bool { return len(p.Doubted) > witnesses || p.Greatest == Before && len(p.Doubted) > 1 })
}

// End ends the batch. A jump that only keeps pace with batch time needs no witness,
// unless other events have shown that they are a backlog.
func (p *Progress) End() {
	if p.Greatest == p.before {
		p.settle(func(at int64) bool { return p.from <= at && at <= p.to })
	}
}

// settle believes the least doubted time while that is no jump, or is borne out.
func (p *Progress) settle(borneOut func(at int64) bool) {
	for len(p.Doubted) > 0 && (p.Doubted[0] <= p.Greatest+p.jump || borneOut(p.Doubted[0])) {
		p.Greatest = max(p.Greatest, p.Doubted[0])
		p.Doubted = slices.Delete(p.Doubted, 0, 1)
	}
}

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

// A jump in event time is believed once this many later events agree, or once none
// has come for this much batch time.
const (
	witnesses = 4
	Quiet     = 5000
)

// Progress is how far a sequence of events has come. One wrong date must not make
// all later events late, and in old data batch time cannot tell that it is wrong.
// So a time far beyond all earlier ones is doubted, until later events bear it out
// or go back to before it.
type Progress struct {
	Greatest  int64   `cbor:"1,keyasint"` // of the times that count
	LastEvent int64   `cbor:"2,keyasint"` // the last batch with any event
	Doubted   []int64 `cbor:"3,keyasint,omitempty"`

	// For the batch in hand: what makes a jump, and the times that need no witness.
	jump, from, to int64
}

// Undecided returns the batch time at which it believes what it doubts, or 0.
func (p *Progress) Undecided() int64 {
	if len(p.Doubted) == 0 {
		return 0
	}
	return p.LastEvent + Quiet
}

// GreatestAt returns the greatest time that counts at batch time t, if no event comes.
func (p *Progress) GreatestAt(t int64) int64 {
	if len(p.Doubted) > 0 && t >= p.Undecided() {
		return p.Doubted[len(p.Doubted)-1]
	}
	return p.Greatest
}

// Believe ends all doubt.
func (p *Progress) Believe() { p.Greatest, p.Doubted = p.GreatestAt(After), nil }

// Begin starts batch t, which has events and comes a step after the one before. Now
// is t on the clocks by which those are dated.
func (p *Progress) Begin(t, now, step, jump int64) {
	if t-step >= p.Undecided() {
		p.Believe()
	}
	p.jump, p.from, p.to = jump, Before, p.Greatest+jump+t-p.LastEvent // it may keep pace with batch time
	if p.Greatest == Before {
		p.from, p.to = now-jump, After
	}
	p.LastEvent = t
}

// See takes the time of the next event.
func (p *Progress) See(at int64) {
	if len(p.Doubted) == 0 && at <= p.Greatest+p.jump {
		p.Greatest = max(p.Greatest, at)
	} else if at >= p.Greatest-p.jump { // a straggler says nothing of the present
		p.weigh(at)
	}
}

func (p *Progress) weigh(at int64) {
	doubted := slices.DeleteFunc(p.Doubted, func(d int64) bool { return d > at+p.jump })
	place, _ := slices.BinarySearch(doubted, at)
	doubted = slices.Insert(doubted, place, at)
	for len(doubted) > 0 {
		least := doubted[0]
		plausible := least <= p.Greatest+p.jump || p.from <= least && least <= p.to
		if !plausible && len(doubted) <= witnesses && (p.Greatest != Before || len(doubted) == 1) {
			break
		}
		if p.Greatest == Before {
			p.to = Before // the present is no longer the only clue
		}
		p.Greatest, doubted = max(p.Greatest, least), slices.Delete(doubted, 0, 1)
	}
	p.Doubted = doubted
}

package query

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/record"
)

// A reason is why a record is left out.
type reason int

const (
	unreadable reason = iota
	noTime
	noKey
	noNumber
	ambiguous
	late
	repeated // in an hour that comes twice; it is counted, but kept
	reasons
)

var reasonNames = [reasons]string{
	unreadable: "unreadable", noTime: "no time", noKey: "no key", noNumber: "no number", ambiguous: "ambiguous", late: "late",
}

// A problem is what is wrong with one record.
type problem struct {
	reason reason
	field  string
	text   string // the field's, or the record's if it lacks the field
	cause  error  // for ambiguous
}

func (p *problem) orWorse(other *problem) *problem {
	if p == nil || p.reason != ambiguous && other.reason == ambiguous {
		return other
	}
	return p
}

// An AmbiguityError stops a query at a value that has two readings.
type AmbiguityError struct{ text string }

func (e *AmbiguityError) Error() string { return e.text }

// A tally is what a query learns about its input besides the result. Records
// reach it in any order, and what it reports does not depend on that.
type tally struct {
	strict bool
	// after is the last batch that an earlier run has reported on.
	after time.Time

	columns  []columnTally
	foundAll atomic.Bool // every column is in some record
	timed    atomic.Bool // some record has a time
	numbered atomic.Bool // some record has a number to aggregate
	matched  atomic.Bool // some record passes --grep
	joined   atomic.Bool // some record has its time in parts
	sawOld   atomic.Bool // see noteOld

	yearless                 example
	unmatched                example // while none does
	arrayStart, arrayElement example // lines of a JSON array
	cells                    cellMarks

	mu      sync.Mutex
	samples []dstream.Record // the first few, while a column is not found
	leftOut [reasons][]*group
	// A retry computes batches again: offsets below floor are already counted.
	floor, next [reasons]uint64
}

type columnTally struct {
	found atomic.Bool
	// The first values that prove each decimal mark, and that was taken to have a point.
	point, comma, assumedPoint example
	undecided                  atomic.Bool // a value such as "1,234" occurs
}

// A group is the records that are left out for one reason and field.
type group struct {
	count  uint64
	offset uint64 // of the first
	first  problem
}

func newTally(x *extractor) *tally {
	t := &tally{columns: make([]columnTally, len(x.columns))}
	for i, c := range x.columns {
		t.columns[i].found.Store(c.groups != nil || c.isPart)
	}
	t.foundAll.Store(!x.hasFields)
	return t
}

// restart is called whenever the job starts to compute from its checkpoint.
func (t *tally) restart() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.floor = t.next
}

func (t *tally) search(source dstream.Record, has func(column int) bool) {
	const mostSamples, longestSample = 20, 256 << 10
	all := true
	for i := range t.columns {
		if found := &t.columns[i].found; !found.Load() && has(i) {
			found.Store(true)
		} else {
			all = all && found.Load()
		}
	}
	if all {
		t.foundAll.Store(true)
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	i, held := slices.BinarySearchFunc(t.samples, source.Offset, func(r dstream.Record, offset uint64) int { return cmp.Compare(r.Offset, offset) })
	if !held && i < mostSamples {
		source.Text = strings.Clone(source.Text[:min(len(source.Text), longestSample)])
		t.samples = slices.Insert(t.samples[:min(len(t.samples), mostSamples-1)], i, source)
	}
}

func (t *tally) leaveOut(source dstream.Record, p problem) error {
	if p.reason != late && !source.Time.After(t.after) {
		return nil
	}
	if p.reason == ambiguous && t.strict {
		return &AmbiguityError{fmt.Sprintf("record %d, field %q: %v", source.Offset+1, p.field, InFlags(p.cause))}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if source.Offset < t.floor[p.reason] {
		return nil
	}
	t.next[p.reason] = max(t.next[p.reason], source.Offset+1)
	groups := &t.leftOut[p.reason]
	i := slices.IndexFunc(*groups, func(g *group) bool { return g.first.field == p.field })
	if i < 0 {
		i, *groups = len(*groups), append(*groups, &group{})
	}
	g := (*groups)[i]
	g.count++
	if g.count == 1 || source.Offset < g.offset {
		p.text = Excerpt(p.text)
		g.offset, g.first = source.Offset, p
	}
	return nil
}

func (t *tally) noteMatch(matches bool, offset uint64, text string) {
	switch {
	case t.matched.Load():
	case matches:
		t.matched.Store(true)
	default:
		t.unmatched.offer(offset, text)
	}
}

// noteArray looks at an unreadable line for signs of a JSON array of objects.
func (t *tally) noteArray(offset uint64, text string) {
	text = strings.TrimSpace(text)
	inner := strings.Trim(text, "[], \t")
	_, isObject := record.JSON.Parse(inner)
	if strings.HasPrefix(text, "[") && (inner == "" || inner == "{" || isObject) {
		t.arrayStart.offer(offset, text)
	}
	if isObject || inner == "{" {
		t.arrayElement.offer(offset, text)
	}
}

// report has a line for each group.
func (t *tally) report() (lines []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for why, groups := range t.leftOut {
		slices.SortFunc(groups, func(a, b *group) int { return cmp.Compare(a.offset, b.offset) })
		for _, g := range groups {
			what, detail := reasonNames[why], g.first.text
			if g.first.field != "" {
				what += " in " + strconv.Quote(g.first.field)
			}
			if g.first.cause != nil {
				detail = InFlags(g.first.cause).Error()
			}
			records := english.PluralWord(int(min(g.count, 2)), "record", "")
			line := fmt.Sprintf("left out %d %s (%s)", g.count, records, what)
			if reason(why) == repeated {
				line = fmt.Sprintf("the time of %d %s is ambiguous, as the clocks of --tz show that hour twice, and all are put in one of the two", g.count, records)
			}
			lines = append(lines, fmt.Sprintf("%s; the first is record %d: %s", line, g.offset+1, detail))
		}
	}
	return lines
}

// first returns the earliest record that is left out for a reason and field, if any is.
func (t *tally) first(why reason, field string) (_ group, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, g := range t.leftOut[why] {
		if g.first.field == field {
			return *g, true
		}
	}
	return group{}, false
}

// An example is the earliest of the values offered to it.
type example struct{ atomic.Pointer[placedText] }

type placedText struct {
	offset uint64
	text   string
}

func (e *example) offer(offset uint64, text string) {
	for held := e.Load(); held == nil || offset < held.offset; held = e.Load() {
		e.CompareAndSwap(held, &placedText{offset, Excerpt(text)})
	}
}

// Excerpt quotes the start of text, in memory of its own.
func Excerpt(text string) string {
	const longest = 80
	runes := 0
	for i := range text {
		if runes++; runes > longest {
			return Excerpt(text[:i]) + "..."
		}
	}
	if strings.Contains(text, `"`) {
		return "`" + string(AppendText(nil, text)) + "`"
	}
	return strconv.Quote(text)
}

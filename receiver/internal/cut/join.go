package cut

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/logformat"
)

const (
	// IdleTime is how long an event waits for its next line.
	IdleTime = 5 * time.Second
	// These bound the events that wait for one another, which have to fit one append.
	maxWaitingBytes, maxWaitingEvents = 3 << 20, 1000
)

// Joined is receiver.Multiline and receiver.Container, which describe it.
type Joined struct {
	First     *regexp.Regexp
	Container bool
}

func (f Joined) scan(name string, text io.Reader, at Position, o Options) (Scanner, error) {
	if f.First == nil && !f.Container {
		return newLineScanner(name, text, at, o), nil
	}
	j := &joiner{Joined: f, options: o, open: map[lane]*event{}, at: at, read: at}
	if o.Live {
		j.live = &impatientReader{source: text}
		text = j.live
	}
	j.lines = newLineScanner(name, text, at, o)
	return j, nil
}

// A lane is one of a container's streams, whose lines may lie between another's.
type lane struct {
	stream string
	docker bool
}

// An event is the lines of one record.
type event struct {
	lane       lane
	lines      []string
	start, end Position
	partial    bool      // its last line goes on in the next
	latest     time.Time // as a container's log has it
	open       bool
}

// A joiner makes records of several lines. It passes text only up to a place that no event spans,
// so a position needs no state, and a scan from there finds the same events.
type joiner struct {
	Joined
	options Options
	lines   *lineScanner
	live    *impatientReader

	at, read Position // of the start and end of text
	text     []byte
	waiting  []*event // by their first lines
	open     map[lane]*event
	ready    []group
	records  [][]byte

	warnedOfStart, warnedOfSize bool
}

// A group is whole events whose lines lie between one another, and so are stored together.
type group struct {
	records [][]byte
	end     Position
}

func (j *joiner) Position() Position { return j.at }

func (j *joiner) Next(limit int) (records [][]byte, text []byte, err error) {
	for len(j.ready) < limit && (len(j.ready) == 0 || j.ready[len(j.ready)-1].end.Offset-j.at.Offset < AppendBytes) {
		line, raw, err := j.lines.take(1)
		if line != nil {
			j.add(string(line[0]), raw)
			continue
		} else if len(j.ready) > 0 {
			break
		}
		switch {
		case len(j.waiting) > 0 && (err != nil || j.hasEnded()):
			j.closeAll()
		case err != nil:
			return nil, nil, err
		case j.lines.err != nil:
			return nil, nil, j.lines.err
		default:
			if j.live != nil {
				j.live.impatient = len(j.waiting) > 0 && !j.lines.hasUnfinished()
			}
			j.lines.fill()
		}
	}
	records, text = j.pass(limit)
	return records, text, nil
}

// hasEnded reports whether no line is to be expected for the events that wait.
func (j *joiner) hasEnded() bool {
	if j.live != nil {
		return j.lines.err != nil || j.live.gaveUp
	}
	return errors.Is(j.lines.err, io.EOF) && (!j.options.Growing || j.options.Idle && !j.lines.hasUnfinished())
}

// pass takes the first group, and as many more as fit.
func (j *joiner) pass(limit int) (records [][]byte, text []byte) {
	records, n := j.records[:0], 0
	for ; n == 0 || n < len(j.ready) && len(records) < limit && j.ready[n].end.Offset-j.at.Offset <= AppendBytes; n++ {
		records = append(records, j.ready[n].records...)
	}
	end := j.ready[n-1].end
	text, j.text = j.text[:end.Offset-j.at.Offset], j.text[end.Offset-j.at.Offset:]
	j.at, j.ready, j.records = end, slices.Delete(j.ready, 0, n), records
	return records, text
}

func (j *joiner) add(line string, raw []byte) {
	entry, isEntry := logformat.Entry{}, false
	if j.Container {
		entry, isEntry = logformat.ParseEntry(line)
	}
	var key lane
	var logged time.Time
	if isEntry {
		key = lane{entry.Stream, entry.Docker}
		logged, _ = time.Parse(time.RFC3339, entry.Time) // one that is no time closes nothing
	}
	j.closeOverdue(key, logged, len(raw))
	e := j.open[key]
	starts := j.Container && !isEntry || (e == nil || !e.partial) && j.isFirst(line, entry)
	if e == nil && !starts && line != "" && j.read.Offset == 0 && !j.warnedOfStart {
		j.warnedOfStart = true
		j.warn("the first line does not start an event, so it is one with all lines up to the next that does", fault.Errorf("check %v", fault.Multiline))
	}
	if e == nil || starts {
		j.close(e)
		e = &event{lane: key, start: j.read, open: true}
		j.waiting, j.open[key] = append(j.waiting, e), e
	}
	j.text, j.read = append(j.text, raw...), j.lines.Position()
	e.lines, e.end, e.partial, e.latest = append(e.lines, line), j.read, isEntry && entry.Partial, logged
	if !e.partial && j.First == nil || j.Container && !isEntry || len(e.lines) == 1 && line == "" {
		j.close(e)
	}
	j.release()
}

func (j *joiner) isFirst(line string, entry logformat.Entry) bool {
	switch {
	case j.First == nil:
		return true
	case j.Container:
		line = entry.Text()
	}
	return j.First.MatchString(line)
}

// closeOverdue ends the events that cannot wait for a line of this lane, time and size.
func (j *joiner) closeOverdue(key lane, logged time.Time, size int) {
	for _, e := range j.open {
		if !e.latest.IsZero() && logged.Sub(e.latest) > IdleTime && (!e.partial || e.lane != key) {
			j.close(e)
		}
	}
	if j.release(); len(j.waiting) == 0 {
		return
	}
	tooLarge := j.read.Offset-j.waiting[0].start.Offset+int64(size) > maxWaitingBytes
	if tooLarge && len(j.waiting) == 1 && !j.warnedOfSize {
		j.warnedOfSize = true
		j.warn("an event is ended at 3 MiB, and its further lines are another record", fault.Errorf("if it is several events, check %v", fault.Multiline))
	}
	if tooLarge || len(j.waiting) >= maxWaitingEvents {
		j.closeAll()
	}
}

func (j *joiner) close(e *event) {
	if e != nil {
		e.open = false
		delete(j.open, e.lane)
	}
}

func (j *joiner) closeAll() {
	for _, e := range j.open {
		j.close(e)
	}
	j.release()
}

// release makes groups of the first events, as far as they are closed.
func (j *joiner) release() {
	end, from := j.at, 0
	for i := 0; i < len(j.waiting) && !j.waiting[i].open; i++ {
		if j.waiting[i].end.Offset > end.Offset {
			end = j.waiting[i].end
		}
		if i+1 < len(j.waiting) && j.waiting[i+1].start.Offset < end.Offset {
			continue
		}
		g := group{end: end}
		for ; from <= i; from++ {
			g.records = append(g.records, j.recordOf(j.waiting[from]))
		}
		j.ready = append(j.ready, g)
	}
	j.waiting = slices.Delete(j.waiting, 0, from)
}

func (j *joiner) recordOf(e *event) []byte {
	if j.Container && len(e.lines) > 1 {
		return logformat.JoinEntries(e.lines)
	}
	return []byte(strings.Join(e.lines, "\n"))
}

func (j *joiner) warn(message string, remedy error) {
	j.options.Warn(message, "file", j.lines.name, "line", j.read.Lines+1, "remedy", remedy)
}

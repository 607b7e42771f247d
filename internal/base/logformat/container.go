package logformat

import (
	"strings"

	"github.com/weir/weir/internal/base/rawjson"
)

// container is what a runtime wraps around a program's output: Docker's json-file, or Kubernetes' CRI.
//
//	{"log":"text\n","stream":"stdout","time":"2026-01-05T10:00:00.2Z"}
//	2026-01-05T10:00:00.2Z stdout F text
type container struct{}

func (container) Name() string { return Container }

func (container) Fields() []Field { return []Field{{"time", Time}, {"stream", Text}, {"log", Text}} }

func (container) write(o *object, record string) bool {
	e, ok := ParseEntry(record)
	if !ok {
		return false
	}
	text := e.Text()
	o.text("time", e.Time)
	o.text("stream", e.Stream)
	o.text("log", text)
	if e.attrs != "" {
		o.raw("attrs", e.attrs)
	}
	if text = strings.TrimSpace(text); isObject(text) {
		o.members(text)
	} else if !strings.HasPrefix(text, "{") {
		for p := range pairsOf(text) {
			if p.hasValue && isName(p.name) {
				o.text(p.name, p.value)
			}
		}
	}
	return true
}

func (container) resembles(line string) bool {
	_, ok := ParseEntry(line)
	return ok
}

func (container) text(record string) string {
	if e, ok := ParseEntry(record); ok {
		return e.Text()
	}
	return record
}

// An Entry is a line of a container's log.
type Entry struct {
	Time, Stream string
	// Partial says that the program's line goes on in the stream's next entry.
	Partial bool
	Docker  bool

	line       string
	start, end int // of the text, which for Docker is the inside of a JSON string
	attrs      string
}

// ParseEntry returns false for a line that is of neither runtime.
func ParseEntry(line string) (Entry, bool) {
	if strings.HasPrefix(line, "{") {
		return parseDocker(line)
	}
	e := Entry{line: line, end: len(line)}
	var tags, rest string
	e.Time, rest, _ = strings.Cut(line, " ")
	e.Stream, rest, _ = strings.Cut(rest, " ")
	tags, rest, _ = strings.Cut(rest, " ")
	tag, _, _ := strings.Cut(tags, ":")
	e.start, e.Partial = len(line)-len(rest), tag == "P"
	return e, hasShape(e.Time, isoShape) && (e.Stream == "stdout" || e.Stream == "stderr") && (e.Partial || tag == "F")
}

func parseDocker(line string) (Entry, bool) {
	e := Entry{line: line, Docker: true}
	if !rawjson.Valid(line) {
		return e, false
	}
	for key, start := rawjson.NextKey(line, 0); start >= 0; key, start = rawjson.NextKey(line, start) {
		_, end := rawjson.ReadCell(line, start)
		switch value, isText := line[start:end], line[start] == '"'; {
		case key == `"attrs"`:
			e.attrs = value
		case key == `"log"` && isText:
			e.start, e.end = start+1, end-1
		case key == `"stream"` && isText:
			e.Stream = rawjson.Unquote(value)
		case key == `"time"` && isText:
			e.Time = rawjson.Unquote(value)
		}
		start = end
	}
	body, endsInN := strings.CutSuffix(line[e.start:e.end], "n")
	e.Partial = !endsInN || (len(body)-len(strings.TrimRight(body, `\`)))%2 == 0
	return e, e.start > 0 && e.Stream != "" && e.Time != ""
}

// Text returns what the program wrote, without its last line end.
func (e Entry) Text() string {
	text := e.line[e.start:e.end]
	if e.Docker {
		text = strings.TrimSuffix(rawjson.Unquote(e.line[e.start-1:e.end+1]), "\n")
	}
	return strings.TrimSuffix(text, "\r")
}

// JoinEntries returns one entry with the time of the first line, and the texts of all. They
// must be entries of one runtime.
func JoinEntries(lines []string) []byte {
	first, _ := ParseEntry(lines[0])
	joined, last := []byte(first.line[:first.end]), first
	if !first.Docker && first.line[first.start-1] != ' ' {
		joined = append(joined, ' ')
	}
	for _, line := range lines[1:] {
		if !last.Partial && !first.Docker {
			joined = append(joined, '\n')
		}
		last, _ = ParseEntry(line)
		joined = append(joined, line[last.start:last.end]...)
	}
	if !first.Docker && !last.Partial {
		joined[len(first.Time)+len(first.Stream)+2] = 'F'
	}
	return append(joined, first.line[first.end:]...)
}

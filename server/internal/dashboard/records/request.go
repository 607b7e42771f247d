package records

import (
	"bytes"
	"cmp"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/server/internal/dashboard/page"
)

// A request goes forward from an offset or a time, or backward from before an
// offset. With neither, it goes backward from the end.
type request struct {
	stream   string
	offset   uint64
	backward bool
	// time, unless zero, moves offset on to the first record that was stored then
	// or later, or with ownTime, to the first whose own time is.
	time    time.Time
	ownTime bool
	search  search

	entries int
	detail  detail
}

func parseRequest(r *http.Request) (q request, err error) {
	fields := r.URL.Query()
	q = request{stream: fields.Get("stream"), ownTime: fields.Get("clock") == "own", entries: pageEntries, detail: preview}
	offset, badOffset := page.Number(r, "offset")
	before, badBefore := page.Number(r, "before")
	if err := cmp.Or(backend.CheckName("stream", q.stream), badOffset, badBefore); err != nil {
		return q, err
	}
	switch text := fields.Get("time"); {
	case text != "":
		if q.time, _, err = query.ParseBound(text); err != nil {
			return q, page.Invalid("%q is not a time; write one such as 2026-01-05 10:00, 10:00:30 or -15m", text)
		}
		q.offset = uint64(offset)
	case fields.Has("offset"):
		q.offset = uint64(offset)
	case fields.Has("before"):
		q.offset, q.backward = uint64(before), true
	default:
		q.offset, q.backward = math.MaxUint64, true
	}
	q.search = search{filter: backend.Filter{Key: literal(fields.Get("key"))}, text: literal(fields.Get("text"))}
	return q, nil
}

// literal reads text as it stands, or as Go would if it is in double quotes. No text gives nil.
func literal(text string) []byte {
	if text == "" {
		return nil
	}
	if unquoted, err := strconv.Unquote(text); err == nil && text[0] == '"' {
		return []byte(unquoted)
	}
	return []byte(text)
}

// asLiteral is the reverse of literal, and gives only what a page can show.
func asLiteral(key []byte) string {
	quoted := strconv.Quote(string(key))
	if len(key) > 0 && quoted[1:len(quoted)-1] == string(bytes.TrimSpace(key)) {
		return string(key)
	}
	return quoted
}

// A search selects messages. The zero value selects all.
type search struct {
	filter backend.Filter
	text   []byte
}

func (s search) selectsAll() bool { return s.filter.IsZero() && len(s.text) == 0 }

package sqlgen

import (
	"fmt"
	"time"
)

var windowKinds = []string{"tumble", "tumble", "hop", "session"}

// A window is a call of tumble, hop or session, with an alias.
type window struct {
	sql string
	// bounds are window_start and window_end.
	bounds []column
	// size is a session's gap.
	size time.Duration
}

// PostgreSQL's forms, of a table %[1]s and its column of times %[2]s.
const (
	// The windows of %[3]d seconds that start every %[4]d, from %[5]d on.
	slidingForm = `(SELECT src.*, to_timestamp(step * %[4]d + %[5]d) AS window_start, to_timestamp(step * %[4]d + %[5]d + %[3]d) AS window_end
FROM %[1]s src, generate_series(floor((extract(epoch FROM %[2]s) - %[5]d - %[3]d) / %[4]d) + 1,
floor((extract(epoch FROM %[2]s) - %[5]d) / %[4]d)) step)`
	// The sessions with a gap of %[3]s, in the partitions of %[4]s.
	sessionForm = `(SELECT *, min(%[2]s) OVER whole AS window_start, max(%[2]s) OVER whole + %[3]s AS window_end
FROM (SELECT *, count(*) FILTER (WHERE pause > %[3]s) OVER (PARTITION BY %[4]s ORDER BY %[2]s) AS burst
FROM (SELECT *, %[2]s - lag(%[2]s) OVER (PARTITION BY %[4]s ORDER BY %[2]s) AS pause FROM %[1]s WHERE %[2]s IS NOT NULL) paused) numbered
WINDOW whole AS (PARTITION BY %[4]s, burst))`
)

func (g gen) window(table, times, key, alias, kind string) window {
	g = g.part()
	size := pick(g, []int{4, 2, 6, 10, 1, 30})
	args, theirs := seconds(size), fmt.Sprintf(slidingForm, table, times, size, size, 0)
	switch {
	case kind == "hop":
		slide := pick(g, []int{2, 1, 3, 5})
		size = slide*(1+g.n(3)) + pick(g, []int{0, 0, 0, 1})
		args, theirs = seconds(slide)+", "+seconds(size), fmt.Sprintf(slidingForm, table, times, size, slide, 0)
	case kind == "session" && g.chance(70):
		args, theirs = args+", "+key, fmt.Sprintf(sessionForm, table, times, args, key)
	case kind == "session":
		theirs = fmt.Sprintf(sessionForm, table, times, args, "0::bigint")
	case g.chance(25):
		offset := pick(g, []int{1, 3, -1})
		args, theirs = args+", "+seconds(offset), fmt.Sprintf(slidingForm, table, times, size, size, offset)
	}
	return window{
		sql:    fmt.Sprintf("⟦%s(%s, %s, %s)‖%s⟧ %s", kind, table, times, args, theirs, alias),
		bounds: []column{{alias + ".window_start", Time}, {alias + ".window_end", Time}},
		size:   time.Duration(size) * time.Second,
	}
}

func seconds(n int) string { return fmt.Sprintf("interval '%d seconds'", n) }

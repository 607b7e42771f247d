package replay

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/query"
)

// chartKeys is how many lines a chart has. Those keys are sent however many rows they have.
const chartKeys = 8

// A tally sums up the values of one key.
type tally struct {
	key, rows, ranked    int32
	sum, min, max, final float64
}

func (t *tally) add(value float64) {
	if t.ranked++; t.ranked == 1 {
		t.min, t.max = value, value
	}
	t.sum, t.min, t.max, t.final = t.sum+value, min(t.min, value), max(t.max, value), value
}

// A measure sums up a key in one figure, whose score puts first the keys that a query is after.
type measure struct {
	name   string
	figure func(*tally) float64
	score  func(float64) float64
}

func measureOf(q query.Query) measure {
	highest, lowest := func(n float64) float64 { return n }, func(n float64) float64 { return -n }
	final := func(t *tally) float64 { return t.final }
	switch agg, _, _ := strings.Cut(q.Agg, ":"); {
	case agg == "max":
		return measure{"highest maximum", func(t *tally) float64 { return t.max }, highest}
	case agg == "min":
		return measure{"lowest minimum", func(t *tally) float64 { return t.min }, lowest}
	case agg == "avg" && q.Total:
		return measure{"highest final average", final, highest}
	case agg == "avg":
		return measure{"highest mean over windows", func(t *tally) float64 { return t.sum / float64(t.ranked) }, highest}
	case q.Total:
		return measure{"largest final total", final, math.Abs}
	}
	return measure{"largest sum over windows", func(t *tally) float64 { return t.sum }, math.Abs}
}

// hasFigures reports whether a key's rows sum up its records. Top drops some rows, and windows that overlap count a record twice.
func hasFigures(q query.Query) bool {
	agg, _, _ := strings.Cut(q.Agg, ":")
	adds, overlaps := !slices.Contains([]string{"min", "max", "avg"}, agg), q.Slide > 0 && q.Slide < q.Window
	return q.Top == 0 && (!adds || !overlaps)
}

// rank orders the keys that have rows. Like the chart, it goes by the whole windows if there are any.
func rank(c *collector, lacks []string, m measure) []tally {
	anyWhole := slices.ContainsFunc(c.rows, func(r row) bool { return lacks[r.window] == "" })
	tallies := make([]tally, len(c.keys))
	for _, r := range c.rows {
		t := &tallies[r.key]
		t.key, t.rows = r.key, t.rows+1
		if lacks[r.window] == "" || !anyWhole {
			t.add(r.value)
		}
	}
	tallies = slices.DeleteFunc(tallies, func(t tally) bool { return t.rows == 0 })
	scoreOf := func(t *tally) float64 {
		if t.ranked == 0 {
			return math.Inf(-1)
		}
		return m.score(m.figure(t))
	}
	slices.SortFunc(tallies, func(a, b tally) int {
		if order := cmp.Compare(scoreOf(&b), scoreOf(&a)); order != 0 {
			return order
		}
		return strings.Compare(c.keys[a.key], c.keys[b.key])
	})
	return tallies
}

// fill takes every row of as many keys as fit, from the first in rank on. The rows keep their order.
func (result *replayResult) fill(c *collector, r request, limit int) {
	lacks := make([]string, len(c.windows))
	for i, w := range c.windows {
		lacks[i] = r.lacks(w)
	}
	m := measureOf(r.query)
	ranked := rank(c, lacks, m)
	result.Ranking, result.AllRows, result.AllKeys = m.name, len(c.rows), len(ranked)
	if r.query.Top > 0 {
		result.Ranking += " while in the top"
	}
	for i := 0; i < min(len(ranked), chartKeys) && ranked[i].ranked > 0 && hasFigures(r.query); i++ {
		result.Figures = append(result.Figures, m.figure(&ranked[i]))
	}
	keys, windows, zone := result.chooseKeys(c, ranked, limit), map[int32]int{}, r.query.Zone()
	for _, row := range c.rows {
		key, chosen := keys[row.key]
		if !chosen {
			continue
		}
		if _, known := windows[row.window]; !known {
			if len(result.Rows) >= limit {
				result.Stopped = fmt.Sprintf("The page takes %s rows. Lengthen the window, or shorten the range.", humanize.Comma(int64(limit)))
				result.Figures = nil // they cover windows that are not sent
				return
			}
			w := c.windows[row.window]
			windows[row.window] = len(result.Windows)
			result.Windows = append(result.Windows, window{momentOf(w.start, zone), momentOf(w.end, zone), lacks[row.window]})
		}
		result.Rows = append(result.Rows, [3]float64{float64(windows[row.window]), float64(key), row.value})
	}
}

// chooseKeys returns the place in the result of each key that it gets.
func (result *replayResult) chooseKeys(c *collector, ranked []tally, rows int) map[int32]int {
	places, bytes := map[int32]int{}, maxTextBytes
	for place, t := range ranked {
		text := cellText(c.keys[t.key])
		if rows, bytes = rows-int(t.rows), bytes-len(text); place >= chartKeys && (rows < 0 || bytes < 0) {
			break
		}
		places[t.key], result.Keys = place, append(result.Keys, text)
	}
	return places
}

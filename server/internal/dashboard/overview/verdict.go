package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/server/internal/dashboard/page"
)

const (
	maxReasons = 4
	// maxQuoted is how many characters of an error a reason quotes. Its job or receiver shows the rest.
	maxQuoted = 160
)

// A tone says how well something stands, from best to worst.
type tone int

const (
	good tone = iota
	// quiet is for what was stopped in order, with nothing left to do.
	quiet
	warn
	bad
)

// toneNames are the classes of the page's style sheet.
var toneNames = []string{good: "good", quiet: "", warn: "warn", bad: "bad"}

func (t tone) MarshalText() ([]byte, error) { return []byte(toneNames[t]), nil }

// A standing is the state of a job, a receiver or the store. Reason is a sentence for the verdict.
type standing struct {
	State  string
	Tone   tone
	reason string
}

func stands(state string, t tone, format string, args ...any) standing {
	return standing{state, t, fmt.Sprintf(format, args...)}
}

// quote makes the end of a sentence of an error. A long one loses its middle, since its cause comes last.
func quote(text string) string {
	shown := []rune(strings.TrimSuffix(page.Message(text), "."))
	if len(shown) <= maxQuoted {
		return string(shown)
	}
	return string(shown[:maxQuoted/2]) + "…" + string(shown[len(shown)-maxQuoted/2:])
}

// A verdict is the pill and the banner of every page. It is good only while the store takes
// writes, every member answers, and every job and receiver that it knows of is at work.
type verdict struct {
	Title   string
	Tone    tone
	Reasons []string
}

// judge names the worst trouble, and gives the reasons for any, worst first.
func judge(failure string, nodes cluster, jobs []job, receivers []receiver) verdict {
	all := nodes.troubles(failure)
	for _, j := range jobs {
		all = append(all, standing{"job " + j.State, j.Tone, j.reason})
	}
	for _, r := range receivers {
		if r.Tone != quiet { // unlike a job, it leaves no work behind
			all = append(all, standing{"receiver " + r.State, r.Tone, r.reason})
		}
	}
	slices.SortStableFunc(all, func(a, b standing) int { return cmp.Compare(b.Tone, a.Tone) })
	if len(all) == 0 || all[0].Tone == good {
		return verdict{Title: "live", Tone: good}
	}
	v := verdict{Title: all[0].State, Tone: all[0].Tone}
	for _, s := range all {
		if s.reason != "" {
			v.Reasons = append(v.Reasons, s.reason)
		}
	}
	if more := len(v.Reasons) - maxReasons; more > 1 {
		v.Reasons = append(v.Reasons[:maxReasons], fmt.Sprintf("The Overview page shows %d more.", more))
	}
	return v
}

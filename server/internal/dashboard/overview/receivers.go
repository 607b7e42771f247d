package overview

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/server/internal/dashboard/page"
)

// alarmTime is how long a receiver that has died is bad. It then is a warning, until the history forgets it.
const alarmTime = 24 * time.Hour

type receiver struct {
	standing
	Stream, Name string
	// Member is the address of its node, unless that is this one.
	Member   string
	Restarts int
	// EndedAt is 0 while its process lives.
	EndedAt   int64
	Incidents []backend.Incident // newest first
}

// ownSources joins the receivers that run with those that the history remembers.
func ownSources(running []weir.ReceiverStats, past []backend.SourceHistory) []backend.SourceHistory {
	order := func(a, b backend.SourceHistory) int {
		return cmp.Or(cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.Name, b.Name))
	}
	sources := slices.Clone(past)
	for _, r := range running {
		s := backend.SourceHistory{Stream: r.Stream, Name: r.Name, State: r.State, Restarts: r.Restarts}
		if _, remembered := slices.BinarySearchFunc(past, s, order); remembered {
			continue
		}
		if r.LastError != "" {
			s.Errors = []backend.Incident{{Count: 1, Text: r.LastError}}
		}
		sources = append(sources, s)
	}
	return sources
}

// starts has the latest times at which one of a stream's live receivers was first known, and was started.
type starts struct{ first, last int64 }

// receivers lists those of every node that has answered.
func receivers(nodes cluster, now int64) (all []receiver) {
	latest := map[string]starts{}
	for _, n := range nodes.nodes {
		for _, s := range n.sources {
			if s.EndedAt == 0 {
				latest[s.Stream] = starts{max(latest[s.Stream].first, s.Since), max(latest[s.Stream].last, s.StartedAt)}
			}
		}
	}
	for _, n := range nodes.nodes {
		for _, s := range n.sources {
			s.Name = page.Visible(s.Name, page.MaxKeyBytes)
			r := receiver{judgeReceiver(s, n, latest[s.Stream], now), s.Stream, s.Name, "", s.Restarts, s.EndedAt, newestFirst(s.Errors)}
			if !n.Self {
				r.Member = n.Addr
			}
			all = append(all, r)
		}
	}
	slices.SortStableFunc(all, func(a, b receiver) int { return cmp.Or(cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.Name, b.Name)) })
	return all
}

// judgeReceiver takes a new receiver of the stream for the successor of one that has died. One that
// was only started again may have died with it, and so leaves a warning.
func judgeReceiver(s backend.SourceHistory, n node, others starts, now int64) standing {
	title, grave, cause := "Receiver "+s.Name+" of stream "+s.Stream+n.on(), bad, ""
	switch {
	case s.EndedAt == 0:
	case others.first > s.EndedAt:
		return standing{State: s.State, Tone: quiet}
	case others.last > s.EndedAt || clock.Duration(now-s.EndedAt) > alarmTime:
		grave = warn
	}
	if len(s.Errors) > 0 {
		cause = ": " + quote(s.Errors[len(s.Errors)-1].Text)
	}
	switch s.State {
	case "running":
		return standing{State: s.State, Tone: good}
	case "connecting":
		return stands(s.State, warn, "%s has not reached its source yet.", title)
	case "restarting":
		return stands(s.State, grave, "%s is failing%s.", title, cause)
	case "failed":
		return stands(s.State, grave, "%s has failed%s.", title, cause)
	case backend.SourceUnresponsive:
		return stands(s.State, grave, "%s gives no sign of life: its process may be suspended, overloaded or cut off.", title)
	case backend.SourceKilled:
		return stands(s.State, grave, "%s is not running: its process was killed. Start it again, or a new one on that stream in its place.", title)
	}
	return standing{State: s.State, Tone: quiet}
}

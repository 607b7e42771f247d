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
	Restarts     int
	// EndedAt is 0 while its process lives.
	EndedAt   int64
	Incidents []backend.Incident // newest first
}

// receivers joins those that run with those that the history remembers.
func receivers(running []weir.ReceiverStats, past []backend.SourceHistory, now int64) (all []receiver) {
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
	slices.SortFunc(sources, order)
	for _, s := range sources {
		s.Name = page.Visible(s.Name, page.MaxKeyBytes)
		all = append(all, receiver{judgeReceiver(s, now), s.Stream, s.Name, s.Restarts, s.EndedAt, newestFirst(s.Errors)})
	}
	return all
}

func judgeReceiver(s backend.SourceHistory, now int64) standing {
	title, grave, cause := "Receiver "+s.Name+" of stream "+s.Stream, bad, ""
	if s.EndedAt != 0 && clock.Duration(now-s.EndedAt) > alarmTime {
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
	case backend.SourceKilled:
		return stands(s.State, grave, "%s is not running: its process was killed. Start it again.", title)
	}
	return standing{State: s.State, Tone: quiet}
}

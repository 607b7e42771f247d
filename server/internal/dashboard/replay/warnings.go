package replay

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/weir/weir/server/internal/dashboard/page"
)

const maxWarnings = 50

// A warningList has what streamctl would print on standard error. As a slog.Handler, it takes what the store warns of.
type warningList struct {
	mu    sync.Mutex
	lines []string
}

func (l *warningList) add(lines ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range lines {
		if line = page.Message(line); line != "" && len(l.lines) < maxWarnings && !slices.Contains(l.lines, line) {
			l.lines = append(l.lines, line)
		}
	}
}

func (l *warningList) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]string{}, l.lines...)
}

func (l *warningList) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}
func (l *warningList) WithAttrs([]slog.Attr) slog.Handler { return l }
func (l *warningList) WithGroup(string) slog.Handler      { return l }

func (l *warningList) Handle(_ context.Context, r slog.Record) error {
	line := r.Message
	for attr := range r.Attrs {
		line += "; " + attr.Key + ": " + attr.Value.String()
	}
	l.add(line)
	return nil
}

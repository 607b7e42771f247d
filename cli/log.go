package cli

import (
	"context"
	"log/slog"
	"strings"
)

// logger shows the warnings of the store, its receivers and its jobs, and the
// news of its cluster.
func (c *console) logger() *slog.Logger {
	return slog.New(logFilter{slog.NewTextHandler(logWriter{c}, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	})})
}

type logFilter struct{ slog.Handler }

func (f logFilter) Handle(ctx context.Context, r slog.Record) error {
	endsTheCommand := r.Message == "receiver failed" // which then prints the error
	if endsTheCommand || r.Level < slog.LevelWarn && !strings.HasPrefix(r.Message, "cluster") {
		return nil
	}
	return f.Handler.Handle(ctx, r)
}

func (f logFilter) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logFilter{f.Handler.WithAttrs(attrs)}
}

func (f logFilter) WithGroup(name string) slog.Handler { return logFilter{f.Handler.WithGroup(name)} }

type logWriter struct{ console *console }

func (w logWriter) Write(line []byte) (int, error) {
	level, text, _ := strings.Cut(strings.TrimSpace(string(line)), " "+slog.MessageKey+"=")
	if level == slog.LevelKey+"="+slog.LevelInfo.String() {
		w.console.tell("%s", text)
	} else {
		w.console.warn("%s", text)
	}
	return len(line), nil
}

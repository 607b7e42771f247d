package server

import (
	"context"
	"log/slog"
	"net/http"
)

// A warningHeader passes on what the store says of a read before its answer begins,
// such as that there is no quorum. It leaves out attributes, which may name files.
type warningHeader struct{ header http.Header }

func (warningHeader) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}

func (w warningHeader) Handle(_ context.Context, r slog.Record) error {
	w.header.Add("Weir-Warning", r.Message)
	return nil
}

func (w warningHeader) WithAttrs([]slog.Attr) slog.Handler { return w }
func (w warningHeader) WithGroup(string) slog.Handler      { return w }

package sqlpage

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/jobquery"
	"github.com/weir/weir/server/internal/dashboard/page"
)

// inputs are what a query has read. In live mode, the page runs it again when they have another version.
type inputs struct {
	Streams, Views []string
	Version        string
}

// version returns the present one of the inputs that a result came with.
func (h *handler) version(w http.ResponseWriter, r *http.Request) (string, error) {
	body, err := readBody(w, r)
	if err != nil {
		return "", err
	}
	var asked inputs
	if err := json.Unmarshal(body, &asked); err != nil {
		return "", page.Invalid("the body does not name streams and views: %v", err)
	}
	view, err := h.Backend.Watch(r.Context(), backend.Watch{Streams: asked.Streams})
	if err != nil {
		return "", err
	}
	streams := make([]backend.Stream, len(asked.Streams))
	for i, name := range asked.Streams {
		streams[i] = view.Streams[name]
	}
	return versionOf(r.Context(), h.Backend, streams, asked.Views)
}

// versionOf changes with an append, a trim, an erasure, a view's commit, and any CREATE or DROP.
func versionOf(ctx context.Context, b backend.Backend, streams []backend.Stream, views []string) (string, error) {
	store, err := b.Watch(ctx, backend.Watch{})
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	fmt.Fprintln(digest, store.Header.Catalog)
	for _, s := range streams {
		fmt.Fprintln(digest, s.Created, s.First, s.Next, s.Erased)
	}
	for _, name := range views {
		job, err := b.Job(ctx, jobquery.ViewPrefix+name)
		if err != nil && !errors.Is(err, fault.ErrNotFound) { // a view has no job until it is first filled
			return "", err
		}
		fmt.Fprintln(digest, job.Run, job.Commits)
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}

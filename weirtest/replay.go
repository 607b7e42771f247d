package weirtest

import "github.com/weir/weir/dstream"

// Replay returns the rows that a replay of a job gives, as [dstream.ReplayRows] does. The job
// need not have run. An error fails the test.
func Replay[T any](h *Harness, job *dstream.Job, options dstream.ReplayOptions) (rows []T) {
	h.t.Helper()
	h.settle()
	for row, err := range dstream.ReplayRows[T](h.t.Context(), h.Store(), job, options) {
		h.check(err)
		rows = append(rows, row.Value)
	}
	h.settle()
	return rows
}

// Diff returns the rows that only a job has written, and those that only changed code would
// have, in the order of [dstream.Diff]. Old must have been started. An error fails the test.
func Diff[T any](h *Harness, old, changed *dstream.Job, options dstream.DiffOptions) (onlyOld, onlyNew []T) {
	h.t.Helper()
	h.settle()
	_, err := dstream.Diff(h.t.Context(), h.Store(), old, changed, options, func(d dstream.Difference[T]) error {
		if d.Diff < 0 {
			onlyOld = append(onlyOld, d.Value)
		} else {
			onlyNew = append(onlyNew, d.Value)
		}
		return nil
	})
	h.check(err)
	h.settle()
	return onlyOld, onlyNew
}

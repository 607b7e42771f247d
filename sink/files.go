package sink

import (
	"bufio"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/dstream"
)

// These are the layouts of a batch in a file's name, and of a result file's name.
// They sort by time, and have no colon, which some file systems refuse.
const (
	batchName  = "20060102T150405.000Z"
	resultName = batchName + ".jsonl"
)

// Files returns a sink that writes each row exactly once, as a line of a file
// in dir. It creates dir, which then belongs to this one output of this one job.
//
// Each commit adds one file, named for its last batch in UTC, such as
// 20260102T150405.000Z.jsonl, so the names sort in the order of the rows. A file
// appears whole and never changes. A consumer may move or remove result files,
// but must leave alone those whose names start with a dot. [RollingFiles] makes
// fewer files.
func Files(dir string) dstream.Sink[[]byte] { return filesSink{dir} }

type filesSink struct{ path string }

func (s filesSink) Begin(_ context.Context, out dstream.Output) (dstream.Tx[[]byte], error) {
	dir, err := openDirectory(s.path)
	if err != nil {
		return nil, dir.explain(err)
	}
	held, err := dir.claim(out, "")
	if err != nil {
		return nil, dir.explain(err)
	}
	if err := held.endRolling(); err != nil {
		held.release()
		return nil, dir.explain(err)
	}
	return &filesTx{claim: held}, nil
}

type filesTx struct {
	*claim

	pending   vfs.File // nil until there is a row
	buffer    *bufio.Writer
	lastBatch time.Time
}

func (t *filesTx) Write(_ context.Context, batch time.Time, rows [][]byte) error {
	if err := checkAhead(t.Position(), batch); err != nil || len(rows) == 0 {
		return err
	}
	if t.pending == nil {
		f, err := t.dir.files.Create(t.dir.pendingPath(t.ledger.Files+1), vfs.WriteCategoryUnspecified)
		if err != nil {
			return t.dir.explain(err)
		}
		t.pending, t.buffer = f, bufio.NewWriterSize(f, bufferBytes)
	}
	t.lastBatch = batch
	for _, row := range rows {
		// A vfs.File may change the bytes that it writes, so it never gets the row's.
		if _, err := t.buffer.Write(append(append(t.buffer.AvailableBuffer(), row...), '\n')); err != nil {
			return t.dir.explain(err)
		}
	}
	return nil
}

func (t *filesTx) Commit(_ context.Context, through time.Time) error {
	defer t.Abort()
	if t.pending == nil && !through.After(t.Position().Batch) {
		return nil
	}
	if t.pending != nil {
		if err := t.buffer.Flush(); err != nil {
			return t.dir.explain(err)
		}
		if err := t.pending.Sync(); err != nil {
			return t.dir.explain(err)
		}
	}
	if err := t.checkUnchanged(); err != nil {
		return t.dir.explain(err)
	}
	next := t.ledger
	next.Epoch, next.Batch = t.out.Epoch, through.UnixMilli()
	if t.pending == nil {
		return t.dir.explain(t.dir.writeLedger(next))
	}
	next.Files, next.LastFile = next.Files+1, t.lastBatch.UTC().Format(resultName)
	// From here on the ledger may come to name the file, so Abort must keep it.
	f := t.pending
	t.pending = nil
	if err := f.Close(); err != nil {
		return t.dir.explain(err)
	}
	return t.dir.explain(t.dir.publish(next))
}

// checkUnchanged refuses a directory that was replaced or emptied since Begin.
func (t *filesTx) checkUnchanged() error {
	if err := t.checkLedger(); err != nil || t.pending == nil {
		return err
	}
	written, err := t.pending.Stat()
	if err != nil {
		return err
	}
	// A copy that was taken meanwhile has the same ledger, and only some of the rows.
	found, err := t.dir.files.Stat(t.dir.pendingPath(t.ledger.Files + 1))
	if errors.Is(err, fs.ErrNotExist) || err == nil && found.Size() != written.Size() {
		return errReplaced
	}
	return err
}

func (t *filesTx) Abort() {
	if t.pending != nil {
		t.pending.Close()
		_ = t.dir.files.Remove(t.dir.pendingPath(t.ledger.Files + 1)) // else the next commit replaces it
		t.pending = nil
	}
	t.release()
}

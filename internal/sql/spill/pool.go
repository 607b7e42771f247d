// Package spill holds the rows that operators gather, in memory while they fit a query's
// budget and in a temporary file beyond it. It gives them back by key, or in order.
package spill

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
)

// hardFactor is how many budgets one thing that cannot spill may take.
const hardFactor = 4

// leastHard keeps a small budget from refusing ordinary work.
const leastHard = 64 << 20

// MaxFileBytes is the most that one operator writes to disk in one step.
const MaxFileBytes = 256 << 30

// ErrPinned marks the error of Pin, which is no fault of the row that met it.
var ErrPinned = errors.New("too much is pinned")

// A Pool is the memory budget of a query.
type Pool struct {
	// Pace, unless nil, is called often by a worker that computes, and may hold it up.
	Pace func(worker int)

	limit int64
	used  atomic.Int64

	// Only a strict pool has a maxSpill, and counts what is pinned.
	maxSpill        int64
	spilled, pinned atomic.Int64

	mu    sync.Mutex
	files map[*file]bool
}

// NewPool returns a budget of that many bytes.
func NewPool(limit int64) *Pool { return &Pool{limit: limit, files: map[*file]bool{}} }

// NewStrictPool returns a budget for a query that shares a server. Its files together take
// at most maxSpill bytes, and what cannot spill gets one budget instead of several.
// With a maxSpill of 0 it is NewPool.
func NewStrictPool(limit, maxSpill int64) *Pool {
	p := NewPool(limit)
	p.maxSpill = maxSpill
	return p
}

// Strict reports whether it has a limit on spilled bytes.
func (p *Pool) Strict() bool { return p.maxSpill > 0 }

// Pin counts the bytes, which may be negative, of texts that a query has made and cannot spill.
// A strict pool refuses too many.
func (p *Pool) Pin(bytes int64) error {
	if !p.Strict() {
		return nil
	}
	return fault.Mark(ErrPinned, p.CheckWhole("the texts that the query makes for a batch of rows", p.pinned.Add(bytes)))
}

// Pause calls Pace, if there is one.
func (p *Pool) Pause(worker int) {
	if p.Pace != nil {
		p.Pace(worker)
	}
}

// Limit returns the budget.
func (p *Pool) Limit() int64 { return p.limit }

// Grow counts bytes, which may be negative, and reports whether all still fits.
func (p *Pool) Grow(bytes int64) (fits bool) { return p.used.Add(bytes) <= p.limit }

// Crowded reports whether so many more bytes would take it to over twice its budget. Each
// operator keeps a few MiB before it spills, so only a plan of many gets there.
func (p *Pool) Crowded(bytes int64) bool { return p.used.Load()+bytes > 2*p.limit }

// CheckWhole refuses what has to be in memory at once, such as "the rows of one key", if it is too large.
func (p *Pool) CheckWhole(what string, bytes int64) error {
	most := max(hardFactor*p.limit, leastHard)
	if p.Strict() {
		most = max(p.limit, leastHard)
	}
	if bytes > most {
		return fault.New(fault.ErrTooLarge, "%s must be in memory together, and take over %s; select fewer rows or columns, or raise the memory budget, which is %s",
			what, humanize.IBytes(uint64(most)), humanize.IBytes(uint64(p.limit)))
	}
	return nil
}

// Close removes the files of a step that has failed.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for f := range p.files {
		f.remove()
	}
	clear(p.files)
}

// A file is temporary, and made on first use. Workers write to it at the same time.
type file struct {
	pool *Pool
	mu   sync.Mutex
	os   *os.File
	size int64
}

// An extent is a stretch of a file.
type extent struct{ at, size int64 }

func (f *file) write(data []byte) (extent, error) {
	e, err := f.reserve(int64(len(data)))
	if err == nil {
		_, err = f.os.WriteAt(data, e.at)
	}
	if err != nil {
		return e, fmt.Errorf("the query outgrows its memory, and cannot use %s: %w", os.TempDir(), err)
	}
	return e, nil
}

func (f *file) reserve(size int64) (_ extent, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.os == nil {
		if f.os, err = os.CreateTemp("", "weir-sql-"); err != nil {
			return extent{}, err
		}
		_ = os.Remove(f.os.Name()) // so that a kill leaves nothing; Windows refuses until it is closed
		f.pool.mu.Lock()
		f.pool.files[f] = true
		f.pool.mu.Unlock()
	}
	if err := checkRoom(f.size, size); err != nil {
		return extent{}, err
	}
	f.size += size
	if p := f.pool; p.spilled.Add(size) > p.maxSpill && p.Strict() {
		return extent{}, fault.New(fault.ErrTooLarge, "it has written %s there, which is the limit; select fewer rows or columns",
			humanize.IBytes(uint64(p.maxSpill)))
	}
	return extent{f.size - size, size}, nil
}

// checkRoom leaves space for the store, which may be on the same disk.
func checkRoom(written, more int64) error {
	const every, leastFree = 32 << 20, 256 << 20
	if written+more > MaxFileBytes {
		return fault.New(fault.ErrTooLarge, "one operator has written %s there, which is the limit", humanize.IBytes(MaxFileBytes))
	}
	if (written+more)/every == written/every {
		return nil
	}
	if usage, err := disk.At(os.TempDir()).GetDiskUsage(os.TempDir()); err == nil && usage.AvailBytes < leastFree {
		return fault.New(fault.ErrNoSpace, "under %s is free there; set TMPDIR to a larger disk", humanize.IBytes(leastFree))
	}
	return nil
}

func (f *file) read(into []byte, e extent) error {
	_, err := f.os.ReadAt(into[:e.size], e.at)
	return err
}

func (f *file) reset() {
	if f.os != nil {
		f.pool.mu.Lock()
		defer f.pool.mu.Unlock()
		delete(f.pool.files, f)
		f.remove()
	}
}

func (f *file) remove() {
	_ = f.os.Close() // nothing in it is needed
	_ = os.Remove(f.os.Name())
	f.pool.spilled.Add(-f.size)
	f.os, f.size = nil, 0
}

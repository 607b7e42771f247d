package kv

import (
	"sync/atomic"
	"time"
)

// A pacer slows commits while they keep Purge from making progress.
//
// Pebble starts a requested compaction, or the rewrite of a blob file, only when
// no level is over its size, and under heavy writes that is never. So the more is
// written without progress, the longer each further byte waits.
type pacer struct {
	memTableBytes int64
	waiting       atomic.Int32 // counts the calls of Purge that wait for compactions
	written       atomic.Int64 // bytes committed meanwhile, halved by each progress
}

func (p *pacer) begin() { p.waiting.Add(1) }

func (p *pacer) end() {
	p.waiting.Add(-1)
	p.written.Store(0)
}

func (p *pacer) noteProgress() { p.written.Add(-p.written.Load() / 2) }

// delay counts a commit, and returns how long it is to wait.
func (p *pacer) delay(bytes int) time.Duration {
	// After the free ones, the nth memtable's worth of commits waits n steps in all.
	const freeMemTables, step, longest = 4, 50 * time.Millisecond, time.Second
	if p.waiting.Load() == 0 {
		return 0
	}
	n := max(p.written.Add(int64(bytes))/p.memTableBytes-freeMemTables, 0)
	return time.Duration(min(float64(n)*float64(step)*float64(bytes)/float64(p.memTableBytes), float64(longest)))
}

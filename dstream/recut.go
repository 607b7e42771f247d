package dstream

import "github.com/weir/weir/internal/engine"

// A recut makes a partition of the rows of each so many keys, whichever tasks made
// them. How later sums round depends on partitions, so those must stay as they are
// however the work is shared out.
type recut[R any] struct {
	size       int
	partitions []partition[R]
	open       [][]R
	keys       int // in open
}

// add takes the rows of some keys. End gives the number of rows of the first n.
func (c *recut[R]) add(rows []R, keys int, end func(n int) int) {
	for start, done := 0, 0; done < keys; {
		n := min(keys-done, c.size-c.keys)
		if done += n; end(done) > start {
			c.open, start = append(c.open, rows[start:end(done)]), end(done)
		}
		if c.keys += n; c.keys == c.size {
			c.cut()
		}
	}
}

// cut ends the open partition, and drops it if it has no rows.
func (c *recut[R]) cut() {
	if pieces := fromPartitions(nil, c.open).partitions; len(pieces) > 0 {
		c.partitions = append(c.partitions, func(t *engine.Task, emit func(R)) {
			for _, piece := range pieces {
				piece(t, emit)
			}
		})
	}
	c.open, c.keys = nil, 0
}

// Package kv is an ordered key-value store on Pebble, tuned for large
// compressed values mixed with many small keys. No Pebble type leaks out.
//
// A DB and a Snapshot are safe for concurrent use; a Batch is not. The caller
// holds the lock on the directory: Open takes none.
//
// A deleted value stays in the files for an unknown time, unless [DB.Purge] is called.
//
// # Faults
//
// Pebble answers a failed write by exiting, panicking with locks held or
// retrying in a hot loop, so it is never told of one. Its file system marks the
// DB failed instead and parks the goroutine for good, as do Fatalf and an error
// in a flush or compaction. From then on:
//
//   - Commit and Close return an error that matches fault.ErrFailed. A commit
//     that was in progress may be visible to reads, and may or may not survive.
//   - Reads go on.
//   - Every goroutine that tries to change a file is parked too, so the directory
//     can be opened again once Close has returned.
//
// Any Pebble call that could wait for a parked goroutine runs on a goroutine of
// its own, which the caller abandons. Close releases the files of a failed DB,
// but its parked goroutines, memtables and cache stay until the process ends.
//
// Damage that a read finds is returned to that read, and matches
// fault.ErrCorrupt. Damage that background work finds also fails the DB, since
// writes would otherwise stall behind a compaction that can never finish.
// After a crash, damage to the last record of Pebble's MANIFEST or to the last
// commits in its WAL cannot be told from a torn tail.
package kv

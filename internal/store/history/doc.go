// Package history keeps what a node's jobs and receivers have done, so that it outlives the
// process: a day of processing time, delay and lag, recent batches, counts and errors.
//
// It is local to the node, and no result depends on it. Reports change only memory. [History.Save]
// appends what has changed to one file, and rewrites that once it has doubled. A file that is
// damaged loses history from the damage on, and one of a newer version is left alone.
// docs/internals/stored-formats.md has the bytes.
//
// Times are store times, and lengths of time are in milliseconds. A History is safe for concurrent use.
package history

// Package weir is a durable stream store that lives inside a Go program.
//
// A store is a directory of named streams, and a stream is a sequence of
// records, each any bytes. [Store.Append] returns once its records have been
// synced to a write-ahead log. Every block interval they are cut into a
// compressed block, from which [Store.Read] returns them and package dstream
// builds batches.
//
// All methods of a Store are safe for concurrent use. The store copies what it
// is given, and the caller owns what it gets back.
package weir

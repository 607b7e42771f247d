// Package weir is a durable stream store that lives inside a Go program.
//
// A store is a directory of named streams, and a stream is a sequence of
// records, each any bytes. [Store.Append] returns once its records have been
// synced to a write-ahead log. Every block interval they are cut into a
// compressed block, from which [Store.Read] returns them and package dstream
// builds batches.
//
// A [Message] is a record with a key, headers and a time of its own. An [Entry] may
// name the offset that it expects, and [Store.AppendAll] writes to several streams,
// all or none. A [Consumer] keeps a reader's place, and [Store.Erase] takes records
// out of every file.
//
// All methods of a Store are safe for concurrent use. The store copies what it
// is given, and the caller owns what it gets back.
//
// # The other packages
//
// To get records in:
//
//   - [github.com/weir/weir/receiver] reads files, logs, folders and sockets.
//   - [github.com/weir/weir/receiver/kafka] reads a Kafka topic.
//   - [github.com/weir/weir/server] takes and gives records over HTTP, and shows the store to operators.
//
// To compute over them:
//
//   - [github.com/weir/weir/dstream] has jobs, event time, windows, joins, state and replay.
//   - [github.com/weir/weir/weirsql] has queries, materialized views and jobs in SQL.
//   - [github.com/weir/weir/server/postgres] offers that SQL to psql, drivers and Grafana.
//   - [github.com/weir/weir/checkpoint] reads, checks, migrates and rewinds a job's saved state.
//   - [github.com/weir/weir/record] reads the fields of JSON, CSV and logs.
//   - [github.com/weir/weir/sink] writes results to files, SQL databases and webhooks.
//   - [github.com/weir/weir/sink/kafka] writes them to a Kafka topic.
//   - [github.com/weir/weir/weirtest] tests jobs on a manual clock.
//
// To operate a store:
//
//   - [github.com/weir/weir/raftrepl] replicates it to other nodes.
//   - [github.com/weir/weir/cli] puts the commands of streamctl in your program.
//
// [github.com/weir/weir/wal] and [github.com/weir/weir/blocks] are the
// write-ahead log and the block format, which also work alone.
package weir

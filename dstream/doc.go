// Package dstream computes over a store's streams with Spark Streaming's model.
//
// A [DStream] is a sequence of RDDs, one for each batch. An input [RDD] has a
// partition for each block stored during its batch interval, and partitions
// run in parallel. A [Job] describes a graph of operators; only those that lead
// to an output run. [Job.Run] runs it live from its checkpoint, and
// [Job.Replay] recomputes history without changing anything.
//
// # Determinism
//
// Given deterministic functions, a batch has the same rows, in the same order
// and with the same floating-point sums, for any number of workers, after any
// restart, and in any replay. Results by batch come in the order of their keys. A
// key is a string, number or bool, or an array or struct of those.
//
// Functions are called from several goroutines at once, and may be called
// again for the same record after a restart. They must not change their
// arguments, which other operators may share; a function that reduces must be
// associative. A string from [Graph.Lines] shares memory with its whole block,
// so clone one that is kept outside the job.
//
// # Event time
//
// [WithEventTime] gives rows their own times, and a stream a watermark. On that
// stand [AggregateByEventWindow], [IntervalJoin], [WindowJoin], [JoinAsOf],
// [Deduplicate], and the timers of [Process].
//
// # Errors
//
// An error or panic in a function stops the job with an [Error] that names the
// operator, the batch and the record, unless [Options.DeadLetters] is set. A
// sink that fails is retried.
//
// # State
//
// State is saved under the name that its operator is given, atomically with
// the job's progress and after its outputs. Its type must be plain data with
// exported fields; one that would lose something in the checkpoint is refused
// when the job starts. New code may add fields and operators. Any other change
// to saved state gets [ErrIncompatible].
package dstream

// Package sink holds destinations for the outputs of a dstream job.
//
// [Files], [RollingFiles], [SQL] and [Upsert] are exactly once: each records the
// last batch that it has taken atomically with that batch's rows, so a job that
// computes a batch again after a crash does not write it again. So is
// [dstream.StreamSink], which writes to another stream of the store.
//
// [Func] and [Webhook] are at least once, and give each row a key by which its
// repeats can be dropped. [Writer] is at least once.
//
// A job retries a sink that fails, with backoff, unless the error matches
// [dstream.ErrPermanent].
package sink

// Package benchmarks measures weir from end to end:
//
//	go test -bench BlockInterval ./benchmarks
//
// Every store is on the real disk with fsync on. Stores go under TMPDIR, so
// point that at the disk to be measured, not at a file system in memory.
// The module in peers measures weir beside Flink, Kafka Streams, DuckDB, Spark Streaming and NATS JetStream.
package benchmarks

// Package clustertest holds only tests. They run clusters of streamctl
// processes on loopback, and kill, pause, partition, wipe and damage them. Porcupine
// checks the histories of appends and of expected offsets.
//
// The schedule of faults has a seed and a length:
//
//	go test ./internal/testkit/clustertest -run TestFaults -seed 7 -length 5m
//
// The tag "integration" adds a node that joins a 2 GB store.
package clustertest

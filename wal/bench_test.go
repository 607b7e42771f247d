package wal

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
)

// BenchmarkBareSync is the floor for BenchmarkAppend with one writer.
func BenchmarkBareSync(b *testing.B) {
	for _, size := range []int{100, 1 << 20} {
		b.Run(fmt.Sprintf("size=%d", size), func(b *testing.B) {
			s, err := directoryAt(b.TempDir()).create(1, defaultSegmentBytes)
			check(b, err)
			defer s.file.Close()
			data := make([]byte, size)
			b.SetBytes(int64(size))
			for b.Loop() {
				check(b, s.write(data))
			}
		})
	}
}

// In BenchmarkAppend each writer waits for the sync of an entry before its next.
func BenchmarkAppend(b *testing.B) {
	for _, c := range []struct{ writers, size int }{{1, 100}, {64, 100}, {4, 1 << 20}} {
		b.Run(fmt.Sprintf("sync=always/writers=%d/size=%d", c.writers, c.size), func(b *testing.B) {
			l, data := create(b, b.TempDir(), 0), make([]byte, c.size)
			var started, groups atomic.Int64
			var seen sync.Map
			var writers sync.WaitGroup
			b.SetBytes(int64(c.size))
			b.ResetTimer()
			for range c.writers {
				writers.Go(func() {
					for started.Add(1) <= int64(b.N) {
						ticket, err := l.Append(data)
						if err == nil {
							err = ticket.Wait(b.Context())
						}
						if err != nil {
							b.Error(err)
							return
						}
						if _, known := seen.LoadOrStore(ticket.group, nil); !known {
							groups.Add(1)
						}
					}
				})
			}
			writers.Wait()
			b.ReportMetric(float64(b.N)/float64(groups.Load()), "entries/sync")
		})
	}
}

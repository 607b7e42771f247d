package main

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

func requireRealDisk(dir string) {
	var fs unix.Statfs_t
	check(unix.Statfs(dir, &fs))
	require(fs.Type != unix.TMPFS_MAGIC, "%s is in memory, where a sync costs nothing; set TMPDIR to a directory on a disk", dir)
}

// withFile gives use a function that appends to a preallocated file and syncs.
func (b *bench) withFile(size int, use func(write func([]byte))) {
	file := must(os.CreateTemp(b.root, ""))
	defer os.Remove(file.Name())
	defer file.Close()
	fd := int(file.Fd())
	check(unix.Fallocate(fd, 0, 0, int64(size)))
	check(file.Sync())
	use(func(data []byte) {
		must(file.Write(data))
		check(unix.Fdatasync(fd))
	})
}

func (b *bench) plainWrites() (recordsPerSecond float64) {
	b.withFile(len(b.text), func(write func([]byte)) {
		recordsPerSecond = float64(len(b.lines)) / timed(func() {
			for piece := range slices.Chunk(b.text, 1<<20) {
				write(piece)
			}
		})
	})
	return recordsPerSecond
}

func medianLatency(records [][]byte, write func([]byte)) float64 {
	times := make([]float64, len(records))
	for i, record := range records {
		start := time.Now()
		write(record)
		times[i] = time.Since(start).Seconds()
	}
	return median(times)
}

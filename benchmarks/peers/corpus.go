package main

import (
	"bufio"
	"bytes"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// generateCorpus writes lines with the distribution of ../spark/corpus.py: a
// level and 13 words, Zipf over 50,000. They are the same at every call.
func (b *bench) generateCorpus() (path string) {
	const letters = "eeeeeeeeeeeetttttttttaaaaaaaaooooooooiiiiiiinnnnnnnssssssrrrrrrhhhhhlllldddduuucccmmmffyywwggppbvkxqjz"
	levels := []string{"INFO", "INFO", "INFO", "INFO", "INFO", "INFO", "DEBUG", "DEBUG", "WARN", "ERROR"}
	random := rand.New(rand.NewPCG(1, 1))
	var (
		vocabulary []string
		cumulative []float64
		total      float64
	)
	for seen := map[string]bool{}; len(vocabulary) < 50_000; {
		word := make([]byte, 3+random.IntN(7))
		for i := range word {
			word[i] = letters[random.IntN(len(letters))]
		}
		if !seen[string(word)] {
			seen[string(word)], vocabulary = true, append(vocabulary, string(word))
			total += 1 / float64(len(vocabulary))
			cumulative = append(cumulative, total)
		}
	}

	path = filepath.Join(b.root, "corpus.txt")
	file := must(os.Create(path))
	defer file.Close()
	w := bufio.NewWriterSize(file, 1<<20)
	for size := 0; float64(size) < b.megabytes*1e6; {
		line := append(w.AvailableBuffer(), levels[random.IntN(len(levels))]...)
		for range 13 {
			rank, _ := slices.BinarySearch(cumulative, random.Float64()*total)
			line = append(append(line, ' '), vocabulary[rank]...)
		}
		size += must(w.Write(append(line, '\n')))
	}
	check(w.Flush())
	check(file.Sync()) // or its write-back would fall into a measurement
	return path
}

// mapFile keeps the corpus off the heap, where it would make collections rare
// and so flatter whatever allocates.
func mapFile(path string) []byte {
	file := must(os.Open(path))
	defer file.Close()
	info := must(file.Stat())
	require(info.Mode().IsRegular() && info.Size() > 0, "%s is empty or not a file", path)
	return must(unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED))
}

func unmapFile(text []byte) { check(unix.Munmap(text)) }

func splitLines(text []byte) [][]byte {
	return bytes.Split(bytes.TrimSuffix(text, []byte("\n")), []byte("\n"))
}

// share returns the first lines of the corpus, for a peer too slow for all.
func (b *bench) share(limit int) [][]byte { return b.lines[:min(limit, len(b.lines))] }

// A digest stands for a sequence of records.
type digest struct {
	records           int
	ordered, anyOrder uint64
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (d *digest) add(record []byte) {
	sum := uint64(crc32.Checksum(record, castagnoli))
	d.records, d.ordered, d.anyOrder = d.records+1, d.ordered*1099511628211+sum, d.anyOrder+sum
}

func digestOf(records [][]byte) (d digest) {
	for _, record := range records {
		d.add(record)
	}
	return d
}

func (d digest) requireSequence(who string, want [][]byte) {
	require(d == digestOf(want), "%s gave back %d records that differ from the %d sent", who, d.records, len(want))
}

func (d digest) requireSet(who string, want [][]byte) {
	require(d.records == len(want) && d.anyOrder == digestOf(want).anyOrder, "%s gave back %d records that differ from the %d sent", who, d.records, len(want))
}

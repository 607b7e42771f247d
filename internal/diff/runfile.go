package diff

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const runBufferBytes = 32 << 10

// A runFile is a temporary file of sorted runs, in which each record follows its length.
type runFile struct {
	file *os.File
	// named means that the system could not remove it while it is open. Otherwise
	// even a killed process leaves nothing behind.
	named       bool
	out         *bufio.Writer
	runs        []run
	start, size int64
}

type run struct{ start, size int64 }

func newRunFile() (*runFile, error) {
	file, err := os.CreateTemp("", "weir-diff-")
	if err != nil {
		return nil, spillError(err)
	}
	return &runFile{file: file, named: os.Remove(file.Name()) != nil, out: bufio.NewWriterSize(file, runBufferBytes)}, nil
}

func spillError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the rows to compare do not fit in memory, and need room under TMPDIR: %w", err)
}

func (f *runFile) write(record []byte) error {
	length := binary.AppendUvarint(f.out.AvailableBuffer(), uint64(len(record)))
	f.size += int64(len(length) + len(record))
	_, _ = f.out.Write(length) // the writer keeps its error
	_, err := f.out.Write(record)
	return spillError(err)
}

func (f *runFile) endRun() error {
	if f.size > f.start {
		f.runs, f.start = append(f.runs, run{f.start, f.size - f.start}), f.size
	}
	return spillError(f.out.Flush())
}

func (f *runFile) close() error {
	err := f.file.Close()
	if f.named {
		err = errors.Join(err, os.Remove(f.file.Name()))
	}
	return err
}

// A runReader holds one record of a run at a time.
type runReader struct {
	indexed
	in *bufio.Reader
}

func (f *runFile) open(r run) *runReader {
	return &runReader{in: bufio.NewReaderSize(io.NewSectionReader(f.file, r.start, r.size), int(min(runBufferBytes, r.size)))}
}

// next returns io.EOF at the end of the run.
func (r *runReader) next() error {
	length, err := binary.ReadUvarint(r.in)
	if err != nil {
		return err
	}
	record := slices.Grow(r.record[:0], int(length))[:length]
	if _, err := io.ReadFull(r.in, record); err != nil {
		return fmt.Errorf("read a temporary file: %v", err) //nolint:errorlint // an EOF here is not the end of the run
	}
	r.indexed = indexOf(record)
	return nil
}

package export

import (
	"io"
	"iter"
	"strconv"

	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/internal/backend"
)

const (
	// rowGroupBytes bounds memory: a row group is held until it is whole.
	rowGroupBytes = 32 << 20
	batchRows     = 1024
)

type sized interface{ size() int }

type parquetEncoder[R sized] struct {
	out        *parquet.GenericWriter[R]
	stream     string
	batch      []R
	rowOf      func(stream string, blockTime int64, m backend.Message) R
	groupBytes int
	// The footer has the least and the greatest value of each row group, whole.
	// SkipPageBounds is no cure: it writes empty bounds, by which Spark's filters miss rows.
	longest, footerBytes int
}

func newParquetEncoder[R sized](w io.Writer, stream, recordFormat string, rowOf func(string, int64, backend.Message) R) *parquetEncoder[R] {
	return &parquetEncoder[R]{stream: stream, rowOf: rowOf, out: parquet.NewGenericWriter[R](w,
		parquet.Compression(&parquet.Zstd),
		parquet.DataPageStatistics(false), // they would repeat two whole records in each page's header
		parquet.KeyValueMetadata("weir.version", strconv.Itoa(formatVersion)),
		parquet.KeyValueMetadata("weir.record_format", recordFormat))}
}

func (e *parquetEncoder[R]) add(blockTime int64, messages iter.Seq[backend.Message]) error {
	for m := range messages {
		r := e.rowOf(e.stream, blockTime, m)
		size := r.size()
		e.groupBytes, e.longest = e.groupBytes+size, max(e.longest, size)
		if e.batch = append(e.batch, r); len(e.batch) == batchRows {
			if err := e.writeBatch(); err != nil {
				return err
			}
		}
	}
	if err := e.writeBatch(); err != nil || e.groupBytes < rowGroupBytes {
		return err
	}
	e.footerBytes += 2 * e.longest
	e.groupBytes, e.longest = 0, 0
	return e.out.Flush()
}

func (e *parquetEncoder[R]) writeBatch() error {
	_, err := e.out.Write(e.batch)
	clear(e.batch) // or it would keep blocks in memory
	e.batch = e.batch[:0]
	return err
}

func (e *parquetEncoder[R]) held() int64 { return int64(e.footerBytes) }

func (e *parquetEncoder[R]) finish() error { return e.out.Close() }

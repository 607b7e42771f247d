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

type parquetEncoder struct {
	out        *parquet.GenericWriter[row]
	stream     string
	batch      []row
	groupBytes int
	// The footer has the least and the greatest value of each row group, whole.
	// SkipPageBounds is no cure: it writes empty bounds, by which Spark's filters miss rows.
	longest, footerBytes int
}

func newParquetEncoder(w io.Writer, stream, recordFormat string) *parquetEncoder {
	return &parquetEncoder{stream: stream, out: parquet.NewGenericWriter[row](w,
		parquet.Compression(&parquet.Zstd),
		parquet.DataPageStatistics(false), // they would repeat two whole records in each page's header
		parquet.KeyValueMetadata("weir.version", strconv.Itoa(formatVersion)),
		parquet.KeyValueMetadata("weir.record_format", recordFormat))}
}

func (e *parquetEncoder) add(blockTime int64, messages iter.Seq[backend.Message]) error {
	for m := range messages {
		r := rowOf(e.stream, blockTime, m)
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

func (e *parquetEncoder) writeBatch() error {
	_, err := e.out.Write(e.batch)
	clear(e.batch) // or it would keep blocks in memory
	e.batch = e.batch[:0]
	return err
}

func (e *parquetEncoder) held() int64 { return int64(e.footerBytes) }

func (e *parquetEncoder) finish() error { return e.out.Close() }

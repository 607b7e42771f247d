package export

import (
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/internal/backend"
)

const (
	// rowGroupBytes bounds memory: a row group is held until it is whole.
	rowGroupBytes = 32 << 20
	// rowOverhead is what a row counts for beside its record.
	rowOverhead = 20
	batchRows   = 1024
)

// A row's Record is always UTF-8, as readers demand of a string. Where that
// takes replacing bytes with U+FFFD, Raw has the record as it is stored.
type row struct {
	Stream string `parquet:"stream,dict"`
	Offset int64  `parquet:"offset,delta"`
	Time   int64  `parquet:"time,timestamp(millisecond:utc),delta"`
	Record []byte `parquet:"record,string,plain"`
	Raw    []byte `parquet:"raw,optional,plain"`
}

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

func (e *parquetEncoder) add(block backend.ReadyBlock) error {
	for offset, record := range block.Decoded.Values() {
		r := row{Stream: e.stream, Offset: int64(offset), Time: block.Time, Record: record}
		if !utf8.Valid(record) {
			r.Record, r.Raw = []byte(string([]rune(string(record)))), record
		}
		size := len(r.Record) + len(r.Raw) + rowOverhead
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

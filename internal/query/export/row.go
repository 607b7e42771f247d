package export

import (
	"unicode/utf8"

	"github.com/weir/weir/internal/backend"
)

// What a row and a header count for beside their bytes.
const rowOverhead, headerOverhead = 20, 8

// A plainRow has the columns of every Parquet file, named as in JSON Lines. Text is
// always UTF-8, as readers demand of a string. Where that takes replacing bytes with
// U+FFFD, the raw column beside it has them as they are stored.
type plainRow struct {
	Stream string `parquet:"stream,dict"`
	Offset int64  `parquet:"offset,delta"`
	Time   int64  `parquet:"time,timestamp(millisecond:utc),delta"`
	Record []byte `parquet:"record,string,plain"`
	Raw    []byte `parquet:"raw,optional,plain"`
}

// A row adds the columns of a message. They are null for a plain record, as they are to
// a reader of a file that lacks them. Even so they double the time of an export.
type row struct {
	plainRow
	Key     *string  `parquet:"key,plain"`
	KeyRaw  []byte   `parquet:"key_raw,optional,plain"`
	Headers []header `parquet:"headers,optional,list"`
	// Spark reads no finer unit, and nanoseconds would end in the year 2262.
	MessageTime *int64 `parquet:"message_time,timestamp(microsecond:utc)"`
	Partition   *int32 `parquet:"partition"`
	Tombstone   bool   `parquet:"tombstone,optional"`
}

type header struct {
	Name     string  `parquet:"name,plain"`
	NameRaw  []byte  `parquet:"name_raw,optional,plain"`
	Value    *string `parquet:"value,plain"`
	ValueRaw []byte  `parquet:"value_raw,optional,plain"`
}

func plainRowOf(stream string, blockTime int64, m backend.Message) plainRow {
	text, raw := textOf(m.Data)
	return plainRow{stream, int64(m.Offset), blockTime, text, raw}
}

func rowOf(stream string, blockTime int64, m backend.Message) row {
	r := row{plainRow: plainRowOf(stream, blockTime, m), Tombstone: m.Tombstone}
	r.Key, r.KeyRaw = nullableTextOf(m.Key)
	for _, h := range m.Headers {
		name, nameRaw := textOf([]byte(h.Name))
		value, valueRaw := nullableTextOf(h.Value)
		r.Headers = append(r.Headers, header{string(name), nameRaw, value, valueRaw})
	}
	if !m.Time.IsZero() {
		r.MessageTime = new(m.Time.UnixMicro())
	}
	if m.HasPartition {
		r.Partition = new(m.Partition)
	}
	return r
}

func textOf(data []byte) (text, raw []byte) {
	if utf8.Valid(data) {
		return data, nil
	}
	return []byte(string([]rune(string(data)))), data
}

func nullableTextOf(data []byte) (_ *string, raw []byte) {
	if data == nil {
		return nil, nil
	}
	text, raw := textOf(data)
	return new(string(text)), raw
}

func (r plainRow) size() int { return rowOverhead + len(r.Record) + len(r.Raw) }

func (r row) size() int {
	size := r.plainRow.size() + lengthOf(r.Key) + len(r.KeyRaw)
	for _, h := range r.Headers {
		size += headerOverhead + len(h.Name) + len(h.NameRaw) + lengthOf(h.Value) + len(h.ValueRaw)
	}
	return size
}

func lengthOf(text *string) int {
	if text == nil {
		return 0
	}
	return len(*text)
}

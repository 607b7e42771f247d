package scan

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/record"
)

// An accessLogFormat has the fields of record.Access, as they were logged.
type accessLogFormat struct{}

var accessColumns = [...]string{"client", "user", "time", "method", "path", "query", "protocol", "status", "bytes", "referer", "agent"}

func (accessLogFormat) fields([]string) (fields []plan.Field) {
	for _, name := range accessColumns {
		kind := vec.Text
		switch name {
		case "time":
			kind = vec.Timestamp
		case "status", "bytes":
			kind = vec.Int
		}
		fields = append(fields, plan.Field{Column: vec.Column{Name: name, Type: vec.Of(kind)}, Path: []string{name}})
	}
	return fields
}

func (accessLogFormat) newReader(fields []plan.Field) reader {
	r := make(accessLogReader, len(fields))
	for i, f := range fields {
		r[i] = slices.Index(accessColumns[:], strings.ToLower(strings.Join(f.Path, ".")))
	}
	return r
}

// An accessLogReader has each field's place in accessColumns, or -1.
type accessLogReader []int

func (r accessLogReader) read(line string, cells []cell) bool {
	a, ok := record.ParseAccessLog(strings.TrimPrefix(line, byteOrderMark))
	values := [len(accessColumns)]string{a.Client, a.User, a.Time, a.Method, a.Path, a.Query, a.Protocol, a.Status, a.Bytes, a.Referer, a.Agent}
	for i, place := range r {
		if place >= 0 && values[place] != "" {
			cells[i] = cell{Text: values[place], Kind: plainText}
		}
	}
	return ok
}

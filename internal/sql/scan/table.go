package scan

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// Infer finds a stream's columns in a sample of its blocks up to a time in milliseconds.
// Paths into nested objects and the columns that every stream has are hidden.
func Infer(ctx context.Context, b backend.Reader, s backend.Stream, through int64) (format string, fields []plan.Field, err error) {
	format = cmp.Or(s.Format, logformat.Lines)
	if formatNamed(format) == nil {
		return "", nil, unknownFormat(s.Name, format)
	}
	if format == logformat.AccessLog {
		return format, withMeta(accessLogFormat{}.fields(nil)), nil
	}
	records, err := sample(ctx, b, s, through, fullSample)
	if err != nil {
		return "", nil, err
	}
	if s.Format == "" && holdsMost(objectFormat{}, records) {
		format = logformat.JSONL
	}
	fields = formatNamed(format).fields(records)
	if format == logformat.JSONL && !holdsMost(objectFormat{}, records) && slices.ContainsFunc(records, isNotBlank) {
		format, fields = logformat.Lines, append(linesFormat{}.fields(nil), hideBesideLine(fields)...)
		fields[0].Doubt = "has each record whole, since most are not JSON objects on one line; for a file that is one array, convert it with jq -c '.[]'"
	}
	return format, withMeta(fields), ctx.Err()
}

// SuggestFormat returns that of the log which a stream's first records look like, or "".
func SuggestFormat(ctx context.Context, b backend.Reader, s backend.Stream) string {
	const mostTried = 20
	records, _ := sample(ctx, b, s, clock.Never, lightSample) // it is only for a hint
	records = slices.DeleteFunc(records, isBlank)
	return logformat.Suggest(records[:min(len(records), mostTried)])
}

func isNotBlank(record string) bool { return !isBlank(record) }

// Declare says how to read columns from a stream, which need not exist yet. The records that it
// has settle how numbers and dates are spelt, and which paths lead into a column of jsonb.
func Declare(ctx context.Context, b backend.Reader, s backend.Stream, columns []vec.Column) (format string, fields []plan.Field, err error) {
	if s.Format != "" && formatNamed(s.Format) == nil {
		return "", nil, unknownFormat(s.Name, s.Format)
	}
	size := lightSample
	if logformat.IsTable(s.Format) || slices.ContainsFunc(columns, func(c vec.Column) bool { return c.Type.Kind == vec.JSON }) {
		size = fullSample
	}
	records, err := sample(ctx, b, s, clock.Never, size)
	if err != nil {
		return "", nil, err
	}
	for _, c := range columns {
		fields = append(fields, plan.Field{Column: c, Path: []string{c.Name}})
	}
	if log, is := formatNamed(s.Format).(logFormat); is {
		return s.Format, withMeta(log.declare(records, fields)), ctx.Err()
	}
	switch format = s.Format; format {
	case logformat.AccessLog:
		err = checkAccessColumns(s.Name, columns)
	case "", logformat.Lines:
		format = declareLines(s, records, fields)
	}
	return format, withMeta(objectFormat{csv: format == logformat.CSV}.declare(records, fields)), cmp.Or(err, ctx.Err())
}

func checkAccessColumns(stream string, columns []vec.Column) error {
	for _, c := range columns {
		if !slices.Contains(accessColumns[:], strings.ToLower(c.Name)) {
			return fault.New(fault.ErrInvalid, "stream %q is an access log, which has no field %q; its fields are %s",
				stream, c.Name, strings.Join(accessColumns[:], ", "))
		}
	}
	return nil
}

// declareLines returns the format for a stream that does not say what its records hold. A column
// named line is the whole record, unless the records are objects that may have such a field.
func declareLines(s backend.Stream, records []string, fields []plan.Field) (format string) {
	i := slices.IndexFunc(fields, func(f plan.Field) bool { return strings.EqualFold(f.Name, lineColumn) })
	switch {
	case i < 0:
		return anyName
	case len(fields) == 1 && s.Format == logformat.Lines:
		fields[i].Path = nil
	case len(fields) > 1 && (len(records) == 0 || holdsMost(objectFormat{}, records)):
		return anyName
	}
	fields[i].Line = true
	return logformat.Lines
}

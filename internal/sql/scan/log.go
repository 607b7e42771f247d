package scan

import (
	"slices"

	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// A logFormat reads the objects that package logformat makes of records, as if they were rows of CSV.
type logFormat struct{ log logformat.Format }

var logObjects = objectFormat{csv: true, log: true}

var kindsOfLogs = map[logformat.Kind]vec.Kind{logformat.Text: vec.Text, logformat.Time: vec.Timestamp, logformat.Integer: vec.Int}

// fields starts with those that the format defines, which a stream has even without records.
func (f logFormat) fields(records []string) (fields []plan.Field) {
	found := logObjects.fields(f.objects(records))
	for _, known := range f.log.Fields() {
		field := plan.Field{Column: vec.Column{Name: known.Name, Type: vec.Of(kindsOfLogs[known.Kind])}, Path: []string{known.Name}, Exact: true}
		if i := slices.IndexFunc(found, func(o plan.Field) bool { return o.Name == known.Name }); i >= 0 {
			if known.Kind == logformat.Integer && found[i].Type.Kind != vec.Int {
				field.Type.Kind = vec.Text
			}
			found = slices.Delete(found, i, i+1)
		}
		fields = append(fields, field)
	}
	return append(fields, found...)
}

func (f logFormat) declare(records []string, fields []plan.Field) []plan.Field {
	for i := range fields {
		fields[i].DecimalMark = "."
	}
	return logObjects.declare(f.objects(records), fields)
}

func (f logFormat) objects(records []string) (objects []string) {
	parser := logformat.NewParser(f.log)
	for _, record := range records {
		if object, ok := parser.Object(record); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

func (f logFormat) newReader(fields []plan.Field) reader {
	return logReader{logformat.NewParser(f.log), logObjects.newReader(fields)}
}

type logReader struct {
	parser  *logformat.Parser
	objects reader
}

func (r logReader) read(record string, cells []cell) bool {
	object, ok := r.parser.Object(record)
	return ok && r.objects.read(object, cells)
}

// areDurations reports whether some values are such, and nearly all the others are numbers.
func areDurations(values []cell) bool {
	isDuration := func(c cell) bool {
		_, ok := logformat.Seconds(c.Text)
		return ok
	}
	return slices.ContainsFunc(values, isDuration) && mostly(values, func(c cell) bool { return isDuration(c) || mayBeNumber(c) })
}

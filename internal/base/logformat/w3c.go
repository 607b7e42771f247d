package logformat

import "strings"

// w3c is a log that names its columns in a #Fields line. Only a reader of the whole text knows
// them, so package receiver stores each row as an object.
type w3c struct{}

func (w3c) Name() string { return W3C }

func (w3c) Fields() []Field { return nil }

func (w3c) write(o *object, record string) bool {
	o.whole = record
	return isObject(record)
}

func (w3c) resembles(line string) bool {
	return hasShape(line, "#Fields:") || strings.HasPrefix(line, "#fields\t")
}

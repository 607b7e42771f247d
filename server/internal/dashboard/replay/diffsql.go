package replay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/sql/jobquery"
	"github.com/weir/weir/internal/sql/reader"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/server/internal/dashboard/page"
)

func (s *service) diffSQL(ctx context.Context, f *form, record jobs.Record) (*diffResult, error) {
	comparer, err := s.comparer()
	if err != nil {
		return nil, err
	}
	given, err := f.query("batch")
	if err != nil {
		return nil, err
	}
	change := reader.Change{Job: record, SQL: f.text("sql"), Warn: func(line string) { f.warnings.Add(line) }}
	before, after := jobquery.OneLine(jobquery.Peek(record.Definition.Query).SQL), jobquery.OneLine(change.SQL)
	words := append(f.words("job"), "--sql", page.ShellWord(after))
	if given.Batch != 0 && given.Batch != clock.Duration(record.Definition.Interval) {
		change.Batch, words = given.Batch, append(words, f.words("batch")...)
	}
	result := &diffResult{
		Command: s.command("diff", append(words, f.words(diffFlags...)...)...), Unchanged: before == after && change.Batch == 0,
		Old: page.Visible(before, page.MaxMessageBytes), New: page.Visible(after, page.MaxMessageBytes),
	}
	err = comparer.Compare(ctx, change, func(ctx context.Context, c reader.Comparison) error {
		var rows rowForm
		result.Columns, rows = objectRows(c.Before, c.After)
		return s.compare(ctx, f, record, query.Query{}, c.Comparison, rows, result)
	})
	if mistake, is := errors.AsType[*reader.Error](err); is {
		err = explain(mistake, change.SQL)
	}
	return result, err
}

// explain puts the place of a mistake and its hint in one line.
func explain(mistake *reader.Error, sql string) error {
	text := mistake.Message
	if mistake.Start >= 0 {
		before := sql[:mistake.Start]
		line, column := strings.Count(before, "\n")+1, utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])+1
		text = fmt.Sprintf("line %d, column %d: %s", line, column, text)
	}
	if mistake.Hint != "" {
		text += "; " + strings.ReplaceAll(mistake.Hint, "\n", "; ")
	}
	return page.Invalid("%s", text)
}

// objectRows returns the columns of both sides. Rows have an identity if both are grouped by columns of the same names.
func objectRows(before, after reader.Shape) (columns []column, rows rowForm) {
	matched := before.Grouped && after.Grouped && slices.Equal(slices.Sorted(slices.Values(before.Keys)), slices.Sorted(slices.Values(after.Keys)))
	has := func(shape reader.Shape, name string) bool {
		return slices.ContainsFunc(shape.Columns, func(c vec.Column) bool { return c.Name == name })
	}
	var names []string
	for _, c := range slices.Concat(before.Columns, after.Columns) {
		if slices.Contains(names, c.Name) {
			continue
		}
		shown := column{Name: cellText(c.Name), Key: matched && slices.Contains(before.Keys, c.Name)}
		shown.Number = c.Type.Kind == vec.Int || c.Type.Kind == vec.Float || c.Type.Kind == vec.Numeric
		if !has(after, c.Name) {
			shown.Only = "old"
		} else if !has(before, c.Name) {
			shown.Only = "new"
		}
		names, columns = append(names, c.Name), append(columns, shown)
	}
	rows.cells = func(value []byte) []*string {
		object, cells := membersOf(value), make([]*string, len(names))
		for i, name := range names {
			cells[i] = cellOf(object[name])
		}
		return cells
	}
	if matched {
		rows.identify = func(dst, value []byte) []byte {
			object := membersOf(value)
			for _, name := range before.Keys {
				dst = appendKey(dst, object[name])
			}
			return dst
		}
	}
	return columns, rows
}

// appendKey puts a shorter number before a longer one, so that whole numbers sort by size.
func appendKey(dst []byte, member json.RawMessage) []byte {
	digits := len(member) - len(bytes.TrimLeft(member, "0123456789"))
	return append(append(append(dst, byte(digits)), member...), '\n')
}

func membersOf(row []byte) (members map[string]json.RawMessage) {
	_ = json.Unmarshal(row, &members) // a job in SQL writes only objects
	return members
}

func cellOf(member json.RawMessage) *string {
	text := string(member)
	if text == "" || text == "null" {
		return nil
	}
	if text[0] == '"' {
		_ = json.Unmarshal(member, &text) // it has been read once
	}
	return new(cellText(text))
}

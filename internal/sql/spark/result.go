package spark

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/internal/sql/vec"
)

// read gives take the rows of a job that has run.
func (j *job) read(ctx context.Context, take func(*vec.Batch) error) error {
	if cause, err := os.ReadFile(j.Failure); err == nil {
		return explain(string(cause))
	}
	entries, err := os.ReadDir(j.Output)
	if err != nil {
		return fmt.Errorf("read Spark's result: %w", err)
	}
	var parts []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "part-") {
			parts = append(parts, entry.Name())
		}
	}
	if len(parts) == 0 { // even an empty result has one
		return errors.New("the Spark workers have written their result elsewhere; --stage must be a directory that they all share")
	}
	// The numbers in their names, of five digits or more, give the order of the rows.
	slices.SortFunc(parts, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	for _, part := range parts {
		if err := j.readPart(ctx, filepath.Join(j.Output, part), take); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) readPart(ctx context.Context, path string, take func(*vec.Batch) error) (err error) {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	part, err := parquet.OpenFile(file, info.Size())
	if err != nil {
		return fmt.Errorf("read Spark's result: %w", err)
	}
	reader := parquet.NewReader(part)
	defer func() { err = errors.Join(err, reader.Close()) }()
	rows, b := make([]parquet.Row, vec.BatchRows), vec.NewBatch(j.types)
	for ctx.Err() == nil {
		n, end := reader.ReadRows(rows)
		if end != nil && !errors.Is(end, io.EOF) {
			return fmt.Errorf("read Spark's result: %w", end)
		}
		if n > 0 {
			if err := fill(b, rows[:n]); err != nil {
				return err
			}
			if err := take(b); err != nil {
				return err
			}
		}
		if end != nil {
			break
		}
	}
	return ctx.Err()
}

func fill(b *vec.Batch, rows []parquet.Row) error {
	b.Resize(len(rows))
	for c, v := range b.Columns {
		for i, row := range rows {
			if err := set(v, i, row[c]); err != nil {
				return err
			}
		}
	}
	return nil
}

func set(v *vec.Vector, i int, cell parquet.Value) (err error) {
	if cell.IsNull() {
		v.SetNull(i)
		return nil
	}
	switch v.Type.Kind {
	case vec.Bool, vec.Int, vec.Timestamp, vec.Date:
		v.Ints[i] = cell.Int64()
	case vec.Float:
		v.Floats[i] = cell.Double() + 0 // -0 becomes 0, as in any row that weir sorts or keeps in order
	case vec.Interval:
		v.Spans[i] = spanOf(cell.Int64())
	case vec.Numeric:
		v.Decimals[i], _, err = vec.ParseDecimal(string(cell.ByteArray()))
	default:
		v.Texts[i] = string(cell.ByteArray())
	}
	return err
}

package database

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// longestOption keeps sums of times far from overflow.
const longestOption = 100 * 365 * 24 * time.Hour

// createTable leaves the stream alone unless it is told the format, which is otherwise for an ingest to set.
func (db *DB) createTable(ctx context.Context, s bind.Statement) error {
	var name, format string
	err := db.changeCatalog(ctx, func(c *catalog) (change backend.CatalogChange, _ error) {
		format = ""
		bound, err := s.Bind(bind.Options{Catalog: c, Funcs: db.options.Funcs})
		if err != nil {
			return change, err
		}
		name = bound.Name
		t, err := newTable(bound)
		if err != nil {
			return change, err
		}
		if e, err := c.entry(name); err != nil || e.Table != nil && bound.IfNotExists {
			return change, err
		}
		stream, err := c.checkTable(name, t)
		if err != nil {
			return change, err
		}
		if stream.Format == "" {
			format = t.Format
		}
		stored, err := entry{Table: t}.encode(name)
		return backend.CatalogChange{Put: []backend.CatalogEntry{stored}}, err
	})
	if err != nil || format == "" {
		return err
	}
	return db.backend.SetFormat(ctx, name, format)
}

func (c *catalog) checkTable(name string, t *table) (backend.Stream, error) {
	if err := c.checkUnclaimed(name, true); err != nil {
		return backend.Stream{}, err
	}
	s, err := c.stream(name)
	if err != nil {
		return s, err
	}
	if t.Format != "" && s.Format != "" && s.Format != logformat.Lines && s.Format != t.Format {
		return s, invalid("stream %q holds %s records, not %s; leave out the option format", name, s.Format, t.Format)
	}
	s.Name = name
	_, err = c.declared(t, s)
	return s, err
}

func newTable(bound *bind.Bound) (t *table, err error) {
	t = &table{Columns: bound.Columns}
	for _, option := range slices.Sorted(maps.Keys(bound.With)) {
		switch value := bound.With[option]; option {
		case "event_time":
			t.EventTime, err = t.eventTimeColumn(value)
		case "lane":
			t.Lane, _, err = t.column(option, value,
				vec.Column{Name: plan.MetaKey, Type: textType}, vec.Column{Name: plan.MetaFile, Type: textType}, vec.Column{Name: plan.MetaHost, Type: textType})
		case "lateness":
			t.Lateness, err = parseDuration(option, value)
		case "idle":
			t.Idle, err = parseDuration(option, value)
		case "format":
			if t.Format = strings.ToLower(value); !slices.Contains(logformat.Names(), t.Format) {
				err = invalid("there is no format %q; use %s", value, logformat.List())
			}
		case "year":
			t.Year = value
			if _, err = logformat.ParseYear(value); err != nil {
				err = invalid("the year is %q; %v", value, err)
			}
		default:
			err = invalid("a table has no option %q; use event_time, lateness, idle, lane, format or year", option)
		}
		if _, timed := bound.With["event_time"]; err == nil && !timed && option != "format" && option != "year" {
			err = invalid("the option %s is about event time; add event_time = 'column'", option)
		}
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *table) eventTimeColumn(value string) (string, error) {
	name, typ, err := t.column("event_time", value, vec.Column{Name: plan.MetaTime, Type: vec.Of(vec.Timestamp)})
	if err == nil && typ.Kind != vec.Timestamp {
		err = invalid("the event_time %q is of type %v; declare it as timestamptz", name, typ)
	}
	return name, err
}

// column finds the one that an option names, among the table's and some others.
func (t *table) column(option, value string, others ...vec.Column) (string, vec.Type, error) {
	columns := slices.Concat(t.Columns, others)
	i := slices.IndexFunc(columns, func(c vec.Column) bool { return c.Name == value })
	if i < 0 {
		i = slices.IndexFunc(columns, func(c vec.Column) bool { return strings.EqualFold(c.Name, value) })
	}
	if i < 0 {
		var names []string
		for _, c := range others {
			names = append(names, c.Name)
		}
		return "", vec.Type{}, invalid("the %s %q is no column of the table; name one of them, or %s", option, value, strings.Join(names, ", "))
	}
	return columns[i].Name, columns[i].Type, nil
}

// parseDuration reads one as Go spells it, or as an interval.
func parseDuration(option, value string) (time.Duration, error) {
	const day = 24 * time.Hour
	d, err := time.ParseDuration(value)
	if err != nil {
		v := &vec.Vector{Type: vec.Of(vec.Interval)}
		v.Resize(1)
		if vec.Parse(v, 0, value) != nil || v.Spans[0].Months != 0 {
			return 0, invalid("the %s %q is no fixed length of time; write it as '4s' or '2 minutes'", option, value)
		}
		days, micros := v.Spans[0].Length()
		d = time.Duration(min(max(days, -1), int64(longestOption/day)+1))*day + time.Duration(micros)*time.Microsecond
	}
	if d < 0 || d > longestOption || d%time.Millisecond != 0 {
		return 0, invalid("the %s %q must be a whole number of milliseconds, from 0 to 100 years", option, value)
	}
	return d, nil
}

package database

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/scan"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

// A catalog is the bind.Catalog of one statement. It works out each relation once.
type catalog struct {
	ctx    context.Context
	db     *DB
	stored backend.Catalog
	system *pgcatalog.Catalog
	// lasting is for a view or a job, which gets the plan of a view in place of its rows.
	lasting bool
	// through is the time of the last block from which columns are inferred.
	through int64

	relations map[string]*plan.Node
	// used holds the entries among the relations.
	used    map[string]entry
	streams []backend.Stream // nil until they are listed
	// unformatted has the streams among the relations that are read as lines.
	unformatted []backend.Stream
}

func (db *DB) readCatalog(ctx context.Context) (*catalog, error) {
	if err := backend.CatchUp(ctx, db.backend); err != nil {
		return nil, err
	}
	stored, err := db.backend.Catalog(ctx)
	return db.newCatalog(ctx, stored), err
}

func (db *DB) newCatalog(ctx context.Context, stored backend.Catalog) *catalog {
	c := &catalog{ctx: ctx, db: db, stored: stored, through: clock.Never, relations: map[string]*plan.Node{}, used: map[string]entry{}}
	c.system = c.newSystem()
	return c
}

// entry returns one with neither a table nor a view if there is none.
func (c *catalog) entry(name string) (entry, error) {
	i, found := slices.BinarySearchFunc(c.stored.Entries, name, func(e backend.CatalogEntry, name string) int { return strings.Compare(e.Name, name) })
	if !found {
		return entry{}, nil
	}
	return decodeEntry(c.stored.Entries[i])
}

// Names implements bind.Catalog.
func (c *catalog) Names() ([]string, error) {
	streams, err := c.listStreams()
	names := map[string]bool{}
	for _, s := range streams {
		names[s.Name] = true
	}
	for _, e := range c.stored.Entries {
		names[e.Name] = true
	}
	return slices.Sorted(maps.Keys(names)), err
}

func (c *catalog) listStreams() ([]backend.Stream, error) {
	if c.streams == nil {
		if err := c.settle(); err != nil { // a stream's first records may be in no block yet
			return nil, err
		}
		info, err := c.db.backend.Info(c.ctx)
		if err != nil {
			return nil, err
		}
		c.streams = append([]backend.Stream{}, info.Streams...)
	}
	return c.streams, nil
}

// settle stores what has been appended to some streams, or to all.
func (c *catalog) settle(streams ...string) error {
	err := c.db.backend.Settle(c.ctx, backend.Settling{Streams: streams, Patient: true})
	if backend.OnlyReads(err) { // what it has is still worth reading
		return nil
	}
	return err
}

// stream returns one without a name if there is none.
func (c *catalog) stream(name string) (backend.Stream, error) {
	if backend.CheckName("stream", name) != nil {
		return backend.Stream{}, nil
	}
	if err := c.settle(name); err != nil {
		return backend.Stream{}, err
	}
	view, err := c.db.backend.Watch(c.ctx, backend.Watch{Streams: []string{name}})
	return view.Streams[name], err
}

// Relation implements bind.Catalog.
func (c *catalog) Relation(name string) (*plan.Node, error) {
	if n, known := c.relations[name]; known {
		return n, nil
	}
	n, err := c.resolve(name)
	if err == nil {
		c.relations[name] = n
	}
	return n, err
}

func (c *catalog) resolve(name string) (*plan.Node, error) {
	e, err := c.entry(name)
	if err != nil {
		return nil, err
	}
	s, err := c.stream(name)
	switch {
	case err != nil:
		return nil, err
	case e.View != nil:
		if s.Name != "" {
			c.db.warnf("the view %q hides a stream of the same name, which was made later; drop the view to read the stream", name)
		}
		c.used[name] = e
		return c.viewRelation(e)
	case e.Table != nil:
		c.used[name], s.Name = e, name
		return c.declared(e.Table, s)
	case s.Name == "":
		return nil, nil
	}
	format, fields, err := scan.Infer(c.ctx, c.db.backend, s, c.inferThrough(s))
	if err != nil {
		return nil, err
	}
	if format == logformat.Lines {
		c.unformatted = append(c.unformatted, s)
	}
	table := &plan.Table{Name: name, Stream: name, Format: format, Fields: fields}
	return scanOf(table), scan.SetYear(c.ctx, c.db.backend, s, table, c.db.options.Year)
}

// suggestFormat adds to a mistake in a statement that one of its tables may lack columns for want of a format.
func (c *catalog) suggestFormat(err error) error {
	if _, isMistake := errors.AsType[*bind.Error](err); !isMistake {
		return err
	}
	for _, s := range c.unformatted {
		if format := scan.SuggestFormat(c.ctx, c.db.backend, s); format != "" {
			return fmt.Errorf("%w\nthe records of %q look like a %s log, which has columns with --format %[3]s, or CREATE TABLE ... WITH (format = '%[3]s')", err, s.Name, format)
		}
	}
	return err
}

// inferThrough lets a query as of a time before a stream's first record find its columns all the same.
func (c *catalog) inferThrough(s backend.Stream) int64 {
	if c.through < s.FirstTime {
		return clock.Never
	}
	return c.through
}

func (c *catalog) declared(t *table, s backend.Stream) (*plan.Node, error) {
	if t.Format != "" {
		s.Format = t.Format
	}
	format, fields, err := scan.Declare(c.ctx, c.db.backend, s, t.Columns)
	if err != nil {
		return nil, err
	}
	place := func(name string) int {
		return slices.IndexFunc(fields, func(f plan.Field) bool { return f.Name == name })
	}
	table := &plan.Table{Name: s.Name, Stream: s.Name, Format: format, Fields: fields}
	if t.EventTime != "" {
		table.EventTime = &plan.EventTime{Column: place(t.EventTime), Lateness: t.Lateness, Idle: t.Idle}
		if t.Lane != "" {
			table.EventTime.Lane = new(place(t.Lane))
		}
	}
	year := c.db.options.Year
	if t.Year != "" {
		year, _ = logformat.ParseYear(t.Year) // as when it was declared
	}
	return scanOf(table), scan.SetYear(c.ctx, c.db.backend, s, table, year)
}

func (c *catalog) viewRelation(e entry) (*plan.Node, error) {
	if c.lasting {
		q, err := parseQuery(e.jobName(), e.View.Query)
		if err != nil {
			return nil, err
		}
		return q.plan.AsInput(), nil
	}
	t := &plan.Table{Name: e.ref.Name}
	for i, column := range e.View.Columns {
		t.Fields = append(t.Fields, plan.Field{Column: column, Place: i})
	}
	return scanOf(t), nil
}

func scanOf(t *plan.Table) *plan.Node {
	n := &plan.Node{Op: plan.Scan, Table: t, Columns: make([]vec.Column, len(t.Fields))}
	for i, f := range t.Fields {
		n.Columns[i] = f.Column
	}
	return n
}

// checkUnclaimed refuses a new name that an unquoted one could not tell from another. Only a
// table may have the very name of a stream.
func (c *catalog) checkUnclaimed(name string, isTable bool) error {
	if err := backend.CheckName("table or view", name); err != nil {
		return err
	}
	if schema, table, _ := strings.Cut(name, "."); pgcatalog.Table(schema, table) != nil {
		return invalid("%q is built in; choose another name", name)
	}
	for _, e := range c.stored.Entries {
		if strings.EqualFold(e.Name, name) {
			return fault.Mark(sqlstate.DuplicateTable,
				invalid("a table or view %q already exists; drop it first, add IF NOT EXISTS, or choose another name", e.Name))
		}
	}
	streams, err := c.listStreams()
	if err != nil || isTable && slices.ContainsFunc(streams, func(s backend.Stream) bool { return s.Name == name }) {
		return err
	}
	for _, s := range streams {
		if strings.EqualFold(s.Name, name) && isTable {
			return invalid("the stream %q differs from %q only in letter case; to declare its columns, write its name in double quotes", s.Name, name)
		} else if strings.EqualFold(s.Name, name) {
			return invalid("a stream %q already exists; choose another name for the view", s.Name)
		}
	}
	return nil
}

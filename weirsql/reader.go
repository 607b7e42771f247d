package weirsql

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/exec"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/reader"
	"github.com/weir/weir/internal/sql/vec"
)

var _ reader.Reader = connector{}

// Tables takes no statement's place, so that the list is there while all are taken.
func (c connector) Tables(ctx context.Context) ([]reader.Table, error) {
	if c.err != nil {
		return nil, c.err
	}
	return c.limited.Tables(ctx)
}

func (c connector) Columns(ctx context.Context, table string) (columns []reader.Column, _ error) {
	if c.err != nil {
		return nil, c.err
	}
	err := c.limited.Within(ctx, func(ctx context.Context) (err error) {
		columns, err = c.quiet().Columns(ctx, table)
		return err
	})
	return columns, err
}

func (c connector) Select(ctx context.Context, script string, out reader.Results) error {
	if c.err != nil {
		return c.err
	}
	var statements []bind.Statement
	err := c.limited.Within(ctx, func(ctx context.Context) (err error) {
		statements, err = c.check(ctx, script)
		return err
	})
	if err != nil {
		return placed(err, script)
	}
	if len(statements) > 1 {
		out.Warn("only the last statement is run")
	}
	_, err = c.limited.With(func(o *database.Options) {
		o.Warn, o.Engine = out.Warn, reportingReads(out)
	}).Exec(ctx, statements[len(statements)-1], nil, out)
	return placed(err, script)
}

// quiet is for work whose warnings nobody has asked for.
func (c connector) quiet() *database.DB {
	return c.limited.With(func(o *database.Options) { o.Warn = func(string) {} })
}

// check returns at least one statement, of which none writes and all but the last are valid.
func (c connector) check(ctx context.Context, script string) ([]bind.Statement, error) {
	statements, err := bind.Split(script)
	if err != nil {
		return nil, err
	} else if len(statements) == 0 {
		return nil, &bind.Error{Message: "there is no statement to run", Position: -1}
	}
	if i := slices.IndexFunc(statements, database.Writes); i >= 0 {
		return nil, &bind.Error{
			Message: "the dashboard only reads, and this statement writes", Hint: "run it with streamctl sql", Statement: statements[i].Text,
		}
	}
	for _, s := range statements[:len(statements)-1] {
		_, err := c.quiet().Describe(ctx, s, nil)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
	}
	return statements, nil
}

// reportingReads is the usual engine, which first tells out what the plan reads and groups by.
func reportingReads(out reader.Results) func(context.Context, *plan.Plan, exec.SelectOptions, func(*vec.Batch) error) error {
	return func(ctx context.Context, p *plan.Plan, options exec.SelectOptions, take func(*vec.Batch) error) error {
		var (
			streams []backend.Stream
			views   []string
		)
		for _, name := range p.Streams() {
			s := options.Streams[name]
			s.Name = name
			streams = append(streams, s)
		}
		for _, n := range p.Nodes {
			if n.Op == plan.Scan && n.Table.Stream == "" && !slices.Contains(views, n.Table.Name) {
				views = append(views, n.Table.Name)
			}
		}
		out.Reads(streams, views)
		keys, _ := database.GroupKeys(p.Root)
		for _, key := range keys {
			out.Key(key, database.Step(p.Root, key))
		}
		return exec.Select(ctx, p, options, take)
	}
}

// placed turns a mistake in one of a script's statements into a *reader.Error, and passes any other error on.
func placed(err error, script string) error {
	mistake, is := errors.AsType[*bind.Error](err)
	if !is {
		return err
	}
	before, after, _ := strings.Cut(err.Error(), mistake.Error()) // what has been wrapped around it
	start, end := mistake.Place(script)
	return &reader.Error{Message: before + mistake.Message, Hint: strings.TrimSpace(mistake.Hint + after), Start: start, End: end, Cause: err}
}

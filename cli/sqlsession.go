package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/spark"
	"github.com/weir/weir/internal/sql/vec"
)

// A sqlSession runs statements on an open store, and prints their results.
type sqlSession struct {
	flags   *sqlFlags
	console *console
	store   store
	db      *database.DB
	params  []*expr.Expr
}

// database returns the store's tables and views, with their warnings on stderr.
func (s store) database(c *console, options database.Options) *database.DB {
	options.Warn = func(text string) { c.warn("%s", text) }
	return database.New(s.Backend, options)
}

func (f *sqlFlags) newSession(c *console, s store) *sqlSession {
	options := database.Options{Workers: f.workers, Memory: int64(f.memory), AsOf: f.asOf.Time, Year: f.year}
	if f.engine == sparkEngine {
		staging := func(dir string) { f.staged.Store(&dir) }
		options.Engine = spark.Engine{Master: f.master, Stage: f.stage, Staging: staging, Waiting: c.warnOfIdleSpark}.Select
	}
	session := &sqlSession{flags: f, console: c, store: s, db: s.database(c, options)}
	for _, value := range f.params {
		session.params = append(session.params, expr.Const(value, vec.Of(vec.Unknown)))
	}
	return session
}

// execute stops at the first error.
func (s *sqlSession) execute(ctx context.Context, statements []bind.Statement) error {
	for i, statement := range statements {
		params := s.params[:min(statement.Params(), len(s.params))]
		switch err := s.executeOne(ctx, statement, params); {
		case err == nil:
		case ctx.Err() != nil || len(statements) == 1:
			return cmp.Or(ctx.Err(), err)
		case errors.Is(err, errPipeClosed) && slices.ContainsFunc(statements[i:], changesStore):
			return fmt.Errorf("standard output was closed during statement %d, so the changes after it were not made", i+1)
		default:
			return fmt.Errorf("statement %d: %w", i+1, err)
		}
	}
	return nil
}

func changesStore(s bind.Statement) bool { return s.Kind != bind.Select && s.Kind != bind.Explain }

func (s *sqlSession) executeOne(ctx context.Context, statement bind.Statement, params []*expr.Expr) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	out := s.newPrinter(statement.Kind)
	affected, err := s.db.Exec(ctx, statement, params, out)
	if err != nil {
		if ctx.Err() == nil {
			out.abandon()
		}
		return err
	}
	if statement.Kind == bind.Insert && isTerminal(s.console.err) {
		s.console.tell("stored %s", english.Plural(int(affected), "row", ""))
	}
	return out.finish()
}

func (s *sqlSession) newPrinter(kind bind.Kind) *rowPrinter {
	p := &rowPrinter{console: s.console, form: tabbedRows}
	switch {
	case s.flags.json:
		p.form = jsonRows
	case s.flags.csv:
		p.form = csvRows
	case s.console.terminal && kind != bind.Explain:
		p.form = alignedRows
	}
	return p
}

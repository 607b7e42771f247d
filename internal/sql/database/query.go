package database

import (
	"context"
	"strings"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/exec"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/scan"
	"github.com/weir/weir/internal/sql/vec"
)

// bindOnce binds a statement that runs once, as of Options.AsOf or else now.
func (db *DB) bindOnce(ctx context.Context, s bind.Statement, params []*expr.Expr) (*catalog, *bind.Bound, error) {
	c, err := db.readCatalog(ctx)
	if err != nil {
		return nil, nil, err
	}
	now := db.options.AsOf
	if now.IsZero() {
		view, err := db.backend.Watch(ctx, backend.Watch{})
		if err != nil {
			return nil, nil, err
		}
		now = clock.Time(view.Now)
	} else {
		c.through = max(now.UnixMilli(), 1) // 0 would set no bound
	}
	nowConst := expr.Const(now.UTC().Format(time.RFC3339Nano), vec.Of(vec.Timestamp))
	bound, err := s.Bind(bind.Options{
		Context: ctx, Catalog: c, System: c.system, Funcs: db.options.Funcs, Params: params, Now: nowConst, Warn: db.options.Warn,
	})
	return c, bound, c.suggestFormat(err)
}

func (db *DB) query(ctx context.Context, s bind.Statement, params []*expr.Expr, out Results) (rows int64, _ error) {
	c, bound, err := db.bindOnce(ctx, s, params)
	if err != nil {
		return 0, err
	}
	p, err := plan.ForSelect(bound.Query)
	if err != nil {
		return 0, err
	}
	if err := out.Columns(bound.Query.Columns); err != nil {
		return 0, err
	}
	err = c.run(p, func(b *vec.Batch) error {
		rows += int64(b.Len)
		return out.Rows(b)
	})
	return rows, err
}

// run reads all streams as of one moment. Binding has settled them.
func (c *catalog) run(p *plan.Plan, take func(*vec.Batch) error) error {
	db := c.db
	view, err := db.backend.Watch(c.ctx, backend.Watch{Streams: p.Streams()})
	if err != nil {
		return err
	}
	for _, name := range p.Streams() {
		if s := view.Streams[name]; s.First > 0 && !db.options.AsOf.IsZero() {
			db.warnf("the answer as of that time lacks records: %v", s.Gap())
		}
	}
	options, views := db.selectOptions(), c.newViewCopies(p)
	defer views.close()
	options.Streams, options.Through, options.View = view.Streams, c.through, views.read
	if err := c.fillSystem(p, &options); err != nil {
		return err
	}
	defer db.warnOf(options.Misfits)
	return db.options.Engine(c.ctx, p, options, take)
}

// selectOptions returns those for a plan that reads no record.
func (db *DB) selectOptions() exec.SelectOptions {
	o := db.options
	return exec.SelectOptions{
		Backend: db.backend, Workers: o.Workers, Memory: o.Memory, MaxSpill: db.limits.Spill, Funcs: o.Funcs, Misfits: &scan.Misfits{},
	}
}

func (db *DB) warnOf(misfits *scan.Misfits) {
	for _, m := range misfits.All() {
		db.options.Warn(m.String())
	}
}

// explain gives the plan of a query that runs once, and then that of a view or job, whose state matters.
func (db *DB) explain(ctx context.Context, s bind.Statement, params []*expr.Expr, out Results) (int64, error) {
	c, bound, err := db.bindOnce(ctx, s, params)
	if err != nil {
		return 0, err
	}
	once, err := plan.ForSelect(bound.Query)
	if err != nil {
		return 0, err
	}
	lines := section("As a SELECT:", once.Explain())
	switch lasting, err := db.newCatalog(ctx, c.stored).explainLasting(s, params); {
	case err != nil && (bound.Name != "" || ctx.Err() != nil):
		return 0, err
	case err != nil:
		lines = append(lines, section("It cannot be a view or a job:", []string{firstLine(err.Error())})...)
	case bound.Name != "":
		lines = lasting
	default:
		lines = append(lines, section("As a view or a job:", lasting)...)
	}
	if err := out.Columns([]vec.Column{{Name: "QUERY PLAN", Type: textType}}); err != nil {
		return 0, err
	}
	return int64(len(lines)), out.Rows(&vec.Batch{Len: len(lines), Columns: []*vec.Vector{{Type: textType, Texts: lines}}})
}

func (c *catalog) explainLasting(s bind.Statement, params []*expr.Expr) ([]string, error) {
	bound, err := c.bindLasting(s, params)
	if err != nil {
		return nil, err
	}
	p, err := plan.ForStream(bound.Query)
	if err != nil {
		return nil, err
	}
	return p.Explain(), nil
}

func section(title string, lines []string) []string {
	all := []string{title}
	for _, line := range lines {
		all = append(all, "  "+line)
	}
	return all
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

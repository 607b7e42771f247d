package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/sql/bind"
)

// A fileTable is the sources that share a name, and how to read them.
type fileTable struct {
	name    string
	sources []string
	flags   sourceFlags
}

func (t fileTable) readsStdin() bool { return slices.Contains(t.sources, string(stdinSource)) }

var (
	namedSource = regexp.MustCompile(`(?s)^(\w+)=(.+)$`)
	likePath    = regexp.MustCompile(`^\S+\.\w+$`)
	otherSign   = regexp.MustCompile(`\W`)
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// cutName splits NAME=FILE, unless a file has that whole name.
func cutName(arg string) (name, source string) {
	if parts := namedSource.FindStringSubmatch(arg); parts != nil && !exists(arg) {
		return parts[1], parts[2]
	}
	return "", arg
}

// namesFile tells a first argument that is a table from one that is SQL.
func namesFile(arg string) bool {
	name, source := cutName(arg)
	return name != "" || exists(source) || likePath.MatchString(source) || parseSource(source).kind != fileSource
}

// tableName returns "" for a source whose table needs a name from the user.
func (s source) tableName() string {
	switch {
	case s.kind == stdinSource:
		return "stdin"
	case s.kind == fileSource, exists(s.target):
		base, _, _ := strings.Cut(filepath.Base(s.target), ".")
		return otherSign.ReplaceAllString(base, "_")
	}
	return ""
}

// fileTables groups the arguments by name, and finds what it can without reading them.
func (f *sqlFlags) fileTables(args []string) (tables []fileTable, _ error) {
	stdinTaken := false
	for _, arg := range args {
		name, text := cutName(arg)
		source := parseSource(text)
		if err := source.check(f.kafka); err != nil {
			return nil, err
		}
		if source.kind == stdinSource && stdinTaken {
			return nil, usageError("standard input can be read only once; name - once")
		}
		stdinTaken = stdinTaken || source.kind == stdinSource
		if name = cmp.Or(name, source.tableName()); backend.CheckName("table", name) != nil {
			return nil, usageError("%s gives no name for a table; write it as NAME=%s, with a short name", arg, text)
		}
		i := slices.IndexFunc(tables, func(t fileTable) bool { return t.name == name })
		if i < 0 {
			i, tables = len(tables), append(tables, fileTable{name: name, flags: f.source})
		}
		tables[i].sources = append(tables[i].sources, text)
	}
	if err := f.spareOtherFormats(tables); err != nil {
		return nil, err
	}
	for _, t := range tables {
		if err := t.flags.check(t.sources); err != nil {
			return nil, fmt.Errorf("table %s: %w", t.name, err)
		}
	}
	return tables, nil
}

// spareOtherFormats takes the flags of a format from the tables whose extensions name another,
// unless that would be all. So an access log can be joined with a CSV file.
func (f *sqlFlags) spareOtherFormats(tables []fileTable) error {
	given, err := f.source.impliedFormat(nil)
	if err != nil {
		return err
	}
	var others []int
	for i, t := range tables {
		if own, err := new(formatFlags).impliedFormat(parseSources(t.sources)); err == nil && own != "" && own != given {
			others = append(others, i)
		}
	}
	if len(others) < len(tables) {
		for _, i := range others {
			tables[i].flags.formatFlags = formatFlags{}
		}
	}
	return nil
}

// adviseOnQuotes is for a mistake that may come from the name that a file gave its table.
func adviseOnQuotes(err error, tables []fileTable) error {
	mistake, found := errors.AsType[*bind.Error](err)
	if !found {
		return err
	}
	for _, t := range tables {
		unquoted := regexp.MustCompile(`(?i)\b(FROM|JOIN)\s+` + t.name + `\b`)
		if _, invalid := bind.Split("SELECT 1 FROM " + t.name + " AS t"); invalid != nil && unquoted.MatchString(mistake.Statement) {
			return fmt.Errorf("%w\nwrite the table's name in double quotes, as \"%s\", or give it another with NAME=%s", err, t.name, t.sources[0])
		}
	}
	return err
}

// withFileTables lends use a temporary store with a stream for each table.
func (a *app) withFileTables(ctx context.Context, c *console, tables []fileTable, use func(store) error) error {
	stopped := clock.NewManual(time.Now()) // the files land in one batch, so no record of theirs is late
	return a.withScratchStore(openOptions{Codec: blocks.S2, Logger: c.logger(), Clock: stopped}, func(s store) error {
		for _, t := range tables {
			if _, err := t.flags.configureStream(ctx, s, t.name, t.sources); err != nil {
				return err
			}
			if _, err := t.flags.store(ctx, c, s, t.name, t.sources); err != nil || ctx.Err() != nil {
				return cmp.Or(err, ctx.Err())
			}
		}
		s.Backend = &hurried{Backend: s.Backend, clock: stopped}
		if err := s.settle(ctx); err != nil {
			return err
		}
		return use(s)
	})
}

// A hurried store never waits for a block or a batch to end, but moves its clock there.
type hurried struct {
	backend.Backend
	mu    sync.Mutex
	clock *clock.Manual
}

func (h *hurried) Settle(ctx context.Context, s backend.Settling) error {
	s.Patient = false
	return h.Backend.Settle(ctx, s)
}

func (h *hurried) Watch(ctx context.Context, w backend.Watch) (backend.View, error) {
	h.advanceTo(time.Now().UnixMilli())
	if w.Seal && w.Until != clock.Never {
		h.advanceTo(w.Until)
	}
	return h.Backend.Watch(ctx, w)
}

func (h *hurried) advanceTo(t int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now, _ := h.clock.Read()
	h.clock.Advance(max(clock.Time(t).Sub(now), 0))
}

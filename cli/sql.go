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
	"unicode"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/internal/sql/bind"
)

// sqlFlags are those of the sql command.
type sqlFlags struct {
	*app
	cmd             *cobra.Command
	source          sourceFlags
	scripts, params []string
	asOf            timeValue
	json, csv       bool
	workers, memory int
	engine, master  string
	stage           string
	year            logformat.Year
}

func (a *app) sqlCommand() *cobra.Command {
	f := &sqlFlags{app: a, source: sourceFlags{kafka: a.kafka, once: true, again: true}}
	f.cmd = &cobra.Command{
		Use:   "sql [SQL | -f QUERY.sql] [FILE... | --dir D]",
		Short: "Run SQL over files or a store, or start a shell for it",
		Long: `Run statements, which are separated by semicolons, and print the rows of each
SELECT. The first error ends them. With no SQL they are read from standard
input, which on a terminal is a shell.

In a store, each stream is a table. Files go through a temporary store under
$TMPDIR. A file's table has its base name up to the first dot, with _ for other
signs, or the name in NAME=FILE. Files of one name are one table, and - is the
table stdin. Columns come from the records, unless CREATE TABLE declares them.

Rows are a table on a terminal, tab-separated columns in a pipe, JSON Lines with
--json and CSV with --csv. Values that do not fit their column are NULL, and are
counted on standard error.

A time is RFC 3339, a date or a date and time in UTC ('2026-01-05 10:00'), now
or a duration ago (-1h).`,
		Example: `  streamctl sql --format access-log "SELECT status, count(*) FROM access GROUP BY 1" access.log access.log.1.gz
  streamctl sql -f schema.sql -f report.sql --csv orders=2026-01.jsonl customers.csv
  streamctl sql --dir data --as-of -1h --param 500 'SELECT count(*) FROM web WHERE status >= $1'
  streamctl sql --dir data "CREATE MATERIALIZED VIEW hits AS SELECT path, count(*) FROM web GROUP BY 1"
  streamctl sql --dir data`,
		RunE: action(f.run),
	}
	a.addStoreFlags(f.cmd)
	f.source.addFormatTo(f.cmd)
	flags := f.cmd.Flags()
	flags.StringArrayVarP(&f.scripts, "file", "f", nil, "read the statements from this `file`, or - for standard input (repeatable)")
	flags.StringArrayVar(&f.params, "param", nil, "the `value` of $1, and when repeated of $2 and so on")
	flags.Var(&f.asOf, "as-of", "answer from the records that were stored by this time")
	flags.Func("year", yearUsage, func(text string) (err error) {
		f.year, err = logformat.ParseYear(text)
		return err
	})
	flags.BoolVar(&f.json, "json", false, "write JSON Lines")
	flags.BoolVar(&f.csv, "csv", false, "write CSV")
	flags.Var(countValue(&f.workers), "workers", "partitions to compute at once (default: one for each core)")
	flags.Var(&parsedValue[int]{target: &f.memory, parse: parseMemory, kind: "size"}, "memory",
		"how much of groups, joins and sorts to keep in memory, with the rest on disk (default 256MiB)")
	flags.StringVar(&f.engine, "engine", localEngine, "the `engine` that computes a SELECT: local, or spark through spark-submit on PATH")
	flags.StringVar(&f.master, "master", "", "Spark's master `URL`, such as local[4] or spark://HOST:7077")
	flags.StringVar(&f.stage, "stage", "", "where to put Spark's files meanwhile: a `directory` that its workers have at the same path (default: $TMPDIR)")
	_ = f.cmd.MarkFlagDirname("stage") // fails only for an unknown flag
	completeFlag(f.cmd, "engine", cobra.FixedCompletions([]string{localEngine, sparkEngine}, cobra.ShellCompDirectiveNoFileComp))
	return f.cmd
}

func (f *sqlFlags) run(ctx context.Context, c *console, args []string) error {
	var text *string
	if len(args) > 0 && len(f.scripts) == 0 && !namesFile(args[0]) {
		text, args = &args[0], args[1:]
	}
	fromStdin := text == nil && len(f.scripts) == 0
	if err := cmp.Or(checkPlaceOfSQL(text, fromStdin, args), f.check(args)); err != nil {
		return err
	}
	f.source.origin = text == nil || namesOrigin.MatchString(*text) // it slows the storing
	tables, err := f.fileTables(args)
	if err != nil {
		return err
	}
	if (fromStdin || slices.Contains(f.scripts, "-")) && slices.ContainsFunc(tables, fileTable.readsStdin) {
		return usageError("standard input cannot hold both the statements and a table; give the SQL first, or with -f FILE")
	}
	if fromStdin && c.in == os.Stdin && isTerminal(c.in) && c.terminal {
		return f.withSession(ctx, c, tables, false, func(s *sqlSession) error { return s.shell(ctx) })
	}
	err = f.runScript(ctx, c, text, tables)
	if interrupted(ctx, err) { // what was printed must not pass for the whole result
		return errors.New("interrupted before the statements were done")
	}
	return adviseOnQuotes(err, tables)
}

var namesOrigin = regexp.MustCompile(`(?i)_(file|host|headers)\b`)

// checkPlaceOfSQL catches statements that would be taken for files.
func checkPlaceOfSQL(text *string, fromStdin bool, files []string) error {
	isText := func(arg string) bool { return strings.ContainsFunc(arg, unicode.IsSpace) && !namesFile(arg) }
	switch {
	case len(files) == 0:
	case text != nil && !isText(*text):
		return usageError("the SQL is only %q; put all of it in quotes", *text)
	case fromStdin && slices.ContainsFunc(files, isText):
		return usageError("the SQL goes before the files, as in `streamctl sql 'SELECT ...' %s`", files[0])
	case fromStdin && strings.EqualFold(filepath.Ext(files[0]), ".sql"):
		return usageError("%s would be read as a table; to run its statements, write -f %[1]s", files[0])
	}
	return nil
}

// startsWithComment matches no flag, since the name of one has no space.
var startsWithComment = regexp.MustCompile(`^--[^=]*\s`)

// shieldComments keeps SQL that starts with a comment from being taken for a flag of the sql command.
func shieldComments(args []string) []string {
	args = slices.Clone(args)
	for i := 1; i < len(args) && args[0] == "sql"; i++ {
		if args[i-1] != "--param" && startsWithComment.MatchString(args[i]) {
			args[i] = " " + args[i]
		}
	}
	return args
}

func (f *sqlFlags) check(files []string) error {
	switch {
	case f.json && f.csv:
		return errJSONAndCSV
	case f.engine == localEngine && f.master+f.stage != "":
		return refuseFlags(f.cmd, "without --engine spark", "master", "stage")
	case f.engine == sparkEngine && f.master == "":
		return usageError("--engine spark needs --master, such as 'local[4]' or spark://HOST:7077")
	case f.engine != localEngine && f.engine != sparkEngine:
		return usageError("--engine is %q, but must be local or spark", f.engine)
	case len(files) > 0 && (f.dir != "" || f.namesRemote()):
		return usageError("unexpected argument %q: the tables are either files or a store's streams; "+
			"leave out the store, or add the file to it with `streamctl ingest`", files[0])
	case len(files) > 0:
		return refuseFlags(f.cmd, "to files, which have no history", "as-of")
	}
	return refuseFlags(f.cmd, "without a FILE (- is standard input)", append([]string{"format"}, cuttingFlagNames...)...)
}

func (f *sqlFlags) runScript(ctx context.Context, c *console, text *string, tables []fileTable) error {
	statements, err := f.parseScript(ctx, c, text)
	if err != nil {
		return err
	}
	if err := f.checkParams(statements); err != nil {
		return err
	}
	// Any other statement that writes needs a table, and so a store that exists.
	creates := slices.ContainsFunc(statements, func(s bind.Statement) bool { return s.Kind == bind.CreateTable })
	err = f.withSession(ctx, c, tables, creates, func(s *sqlSession) error { return s.execute(ctx, statements) })
	if len(tables) > 0 || f.namesStore() {
		return err
	}
	if errors.Is(err, weir.ErrNotFound) {
		return fmt.Errorf("%w\nname the files after the SQL, or a store with --dir", err)
	}
	if err == nil && creates {
		c.warn("nothing was kept; name a store with --dir")
	}
	return err
}

func (f *sqlFlags) namesStore() bool {
	return cmp.Or(f.dir, os.Getenv("WEIR_DIR")) != "" || f.namesRemote()
}

// withSession opens the store that the user named, or else a temporary one with the tables.
func (f *sqlFlags) withSession(ctx context.Context, c *console, tables []fileTable, create bool, use func(*sqlSession) error) error {
	if len(tables) == 0 && f.namesStore() {
		return f.withStore(ctx, c, openOptions{MustExist: !create}, func(s store) error { return use(f.newSession(c, s)) })
	}
	return f.withFileTables(ctx, c, tables, func(s store) error { return use(f.newSession(c, s)) })
}

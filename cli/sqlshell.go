package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"unicode"

	"github.com/peterh/liner"

	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/vec"
)

const shellHelp = `A statement ends with a semicolon. Tab completes a word, and Ctrl-R searches the history.
  \d        list the tables and views
  \d NAME   list the columns of one
  \q        quit, as does Ctrl-D
  Ctrl-C    stop a statement, or drop what is typed`

// A shell reads statements from the terminal.
type shell struct {
	*sqlSession
	editor  *liner.State
	history *history
	words   []string // to complete, or nil until they are needed
}

func (s *sqlSession) shell(ctx context.Context) error {
	s.flags.inShell.Store(true)
	defer s.flags.inShell.Store(false)
	if _, temporary := s.store.Backend.(*hurried); !temporary {
		defer s.store.keepViews(ctx, s.console)()
	} else if !s.flags.namesStore() {
		s.console.tell("this store is temporary; --dir names one that is kept")
	}
	sh := &shell{sqlSession: s, editor: liner.NewLiner()}
	defer sh.editor.Close()
	sh.editor.SetCtrlCAborts(true)
	sh.editor.SetMultiLineMode(true)
	sh.editor.SetTabCompletionStyle(liner.TabPrints)
	sh.editor.SetWordCompleter(func(line string, at int) (string, []string, string) { return sh.complete(ctx, line, at) })
	sh.history = openHistory(s.console, sh.editor)
	s.console.tell(`End a statement with a semicolon. \? is help, and \q quits.`)
	for {
		text, err := sh.read(ctx)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			fmt.Fprintln(s.console)
			return nil
		} else if err != nil {
			return err
		}
		if slices.Contains([]string{`\q`, "quit", "exit"}, strings.TrimRight(text, "; ")) {
			return nil
		}
		sh.history.add(text)
		sh.answer(ctx, text)
	}
}

// read returns lines up to a semicolon, or one that is a command of the shell's own.
func (sh *shell) read(ctx context.Context) (string, error) {
	for text := ""; ; {
		prompt := "weir> "
		if text != "" {
			prompt = "   -> "
		}
		line, err := readOrStop(ctx, func() (string, error) { return sh.editor.Prompt(prompt) })
		switch trimmed := strings.TrimSpace(line); {
		case errors.Is(err, liner.ErrPromptAborted):
			text = ""
		case err != nil:
			return "", err
		case trimmed == `\q`, text == "" && (strings.HasPrefix(trimmed, `\`) || slices.Contains([]string{"quit", "exit", "help"}, trimmed)):
			return trimmed, nil
		case text != "" || trimmed != "":
			text += line + "\n"
			if bind.Complete(text) {
				return strings.TrimSpace(text), nil
			}
		}
	}
}

// answer runs what was typed until Ctrl-C, and tells of its failure.
func (sh *shell) answer(ctx context.Context, text string) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	sh.words = nil
	if err := sh.interpret(ctx, text); err != nil && ctx.Err() != nil {
		sh.console.tell("interrupted")
	} else if err != nil {
		sh.console.tell("error: %v", query.InFlags(err))
	}
}

func (sh *shell) interpret(ctx context.Context, text string) error {
	command, name, _ := strings.Cut(strings.TrimRight(text, "; "), " ")
	switch name = strings.TrimSpace(name); {
	case command == `\?` || command == "help":
		_, err := fmt.Fprintln(sh.console, shellHelp)
		return err
	case command == `\d` && name == "":
		return sh.list(ctx, "SELECT table_name AS name, table_type AS type FROM information_schema.tables ORDER BY 1")
	case command == `\d`:
		return sh.describe(ctx, name)
	case strings.HasPrefix(command, `\`):
		return usageError(`there is no command %s; \? lists them`, command)
	}
	statements, err := bind.Split(text)
	if err != nil {
		return err
	}
	return sh.execute(ctx, statements)
}

func (sh *shell) list(ctx context.Context, text string, params ...*expr.Expr) error {
	statements, err := bind.Split(text)
	if err != nil {
		return err
	}
	return sh.executeOne(ctx, statements[0], params)
}

// describe prints the columns that SELECT * would have.
func (sh *shell) describe(ctx context.Context, name string) error {
	if !strings.HasPrefix(name, `"`) && (unicode.IsDigit(rune(name[0])) || strings.Contains(name, "-")) {
		name = `"` + name + `"`
	}
	statements, err := bind.Split("SELECT * FROM " + name + " LIMIT 0")
	if err != nil || len(statements) != 1 {
		return usageError(`%s is not the name of a table; write it as in a statement, or list them with \d`, name)
	}
	var found columnList
	if _, err := sh.store.database(sh.console, database.Options{}).Exec(ctx, statements[0], nil, &found); err != nil {
		return err
	}
	_, err = io.WriteString(sh.console, tableOf(found, "column type", func(c vec.Column) []string { return []string{c.Name, c.Type.String()} }))
	return err
}

// A columnList keeps the columns of a result.
type columnList []vec.Column

func (l *columnList) Columns(columns []vec.Column) error {
	*l = columns
	return nil
}

func (*columnList) Rows(*vec.Batch) error { return nil }

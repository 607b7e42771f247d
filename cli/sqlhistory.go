package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/peterh/liner"

	"github.com/weir/weir/internal/sql/jobquery"
)

// A history keeps what was typed in the shell, an entry a line, in a file that only the user can read.
type history struct {
	console *console
	editor  *liner.State
	path    string // "" once it has failed
	last    string
}

func historyPath() (string, error) {
	dir := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(dir) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(home, ".local", "state")
	}
	dir = filepath.Join(dir, "weir")
	return filepath.Join(dir, "sql_history"), os.MkdirAll(dir, 0o700)
}

func openHistory(c *console, editor *liner.State) *history {
	h := &history{console: c, editor: editor}
	h.giveUpAfter(h.load())
	return h
}

func (h *history) load() (err error) {
	if h.path, err = historyPath(); err != nil {
		return err
	}
	data, err := os.ReadFile(h.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	lines := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
	kept := lines[max(len(lines)-liner.HistoryLimit, 0):]
	for _, line := range kept {
		h.editor.AppendHistory(escape(line))
	}
	if len(lines) < 2*liner.HistoryLimit {
		return nil
	}
	return os.WriteFile(h.path, []byte(strings.Join(kept, "\n")+"\n"), 0o600)
}

// add appends to the file at once, so that several shells can share it.
func (h *history) add(text string) {
	text = strings.ReplaceAll(jobquery.OneLine(text), "\n", " ")
	h.editor.AppendHistory(text)
	if h.path == "" || text == h.last {
		return
	}
	h.last = text
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = file.WriteString(text + "\n")
		err = errors.Join(err, file.Close())
	}
	h.giveUpAfter(err)
}

func (h *history) giveUpAfter(err error) {
	if err != nil {
		h.path = ""
		h.console.warn("the history is not saved: %v; set XDG_STATE_HOME to a writable directory", err)
	}
}

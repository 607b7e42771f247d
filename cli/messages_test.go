package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weir/weir"
	"github.com/weir/weir/blocks"
)

// withScriptStore opens $WEIR_DIR as a program would, without compression, so that holds can search it.
func withScriptStore(ts *testscript.TestScript, use func(context.Context, *weir.Store) error) {
	store, err := weir.Open(ts.MkAbs(ts.Getenv("WEIR_DIR")), weir.Options{Codec: blocks.None, BlockInterval: time.Millisecond})
	ts.Check(err)
	ts.Check(errors.Join(use(context.Background(), store), store.Close()))
}

// messages STREAM FILE appends a file's JSON Lines as messages, in one block.
func scriptMessages(ts *testscript.TestScript, _ bool, args []string) {
	var messages []weir.Message
	for line := range strings.Lines(ts.ReadFile(args[1])) {
		var m struct {
			Data, Key, Header string
			RawKey            []byte
			Time              time.Time
			Tombstone         bool
		}
		ts.Check(json.Unmarshal([]byte(line), &m))
		message := weir.Message{Data: []byte(m.Data), Key: m.RawKey, Time: m.Time, Tombstone: m.Tombstone}
		if m.Key != "" {
			message.Key = []byte(m.Key)
		}
		if m.Header != "" {
			message.Headers = []weir.Header{{Name: "h", Value: []byte(m.Header)}}
		}
		messages = append(messages, message)
	}
	withScriptStore(ts, func(ctx context.Context, s *weir.Store) error {
		_, err := s.AppendMessages(ctx, args[0], messages...)
		return err
	})
}

// consume STREAM NAME OFFSET commits an offset as a consumer.
func scriptConsume(ts *testscript.TestScript, _ bool, args []string) {
	offset, err := strconv.ParseUint(args[2], 10, 64)
	ts.Check(err)
	withScriptStore(ts, func(ctx context.Context, s *weir.Store) error {
		consumer, err := s.OpenConsumer(ctx, args[0], args[1], weir.ConsumerOptions{})
		if err == nil {
			_, err = consumer.Commit(ctx, offset)
		}
		return err
	})
}

// [!] holds TEXT... expects each text in some file of $WEIR_DIR, or in none.
func scriptHolds(ts *testscript.TestScript, negated bool, texts []string) {
	for _, text := range texts {
		files, err := filesWith(ts.MkAbs(ts.Getenv("WEIR_DIR")), text)
		ts.Check(err)
		if negated != (len(files) == 0) {
			ts.Fatalf("%q is in the files %q", text, files)
		}
	}
}

func filesWith(dir, text string) (found []string, _ error) {
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		// A lock file is empty, and to close it would release the lock of a store in this process.
		if err == nil && entry.Type().IsRegular() && entry.Name() != "LOCK" {
			data, err = os.ReadFile(path)
		}
		if bytes.Contains(data, []byte(text)) {
			found = append(found, path)
		}
		if errors.Is(err, fs.ErrNotExist) { // a running store has removed it
			return nil
		}
		return err
	})
	return found, err
}

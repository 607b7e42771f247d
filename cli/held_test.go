//go:build unix

package cli_test

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/blocks"
)

// noCut is a block interval that outlasts a test's patience.
const noCut = time.Hour

func expectText(t *testing.T, want string, args ...string) {
	t.Helper()
	if got := streamctl(t, args...); !strings.Contains(got, want) {
		t.Errorf("%v printed %q, want it to have %q", args, got, want)
	}
}

func isStored(t *testing.T, dir, text string) bool {
	t.Helper()
	files, err := filesWith(dir, text)
	check(t, err)
	return len(files) > 0
}

func appendKeyed(t *testing.T, store *weir.Store, key string) {
	t.Helper()
	_, err := store.AppendMessages(t.Context(), "s", weir.Message{Key: []byte(key), Data: []byte("about-" + key)})
	check(t, err)
}

func TestCommandsChangeAStoreThatAProgramHolds(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	store := openStore(t, dir, weir.Options{Codec: blocks.None, BlockInterval: noCut})
	appendKeyed(t, store, "bob")
	consumer, err := store.OpenConsumer(t.Context(), "s", "mailer", weir.ConsumerOptions{})
	check(t, err)
	appendKeyed(t, store, "alice") // only in the log

	if !isStored(t, dir, "about-alice") {
		t.Fatal("the search finds nothing")
	}
	expectText(t, "erased 1 record (offset 1)", "erase", "--dir", dir, "--key", "alice", "--yes")
	if isStored(t, dir, "alice") || !isStored(t, dir, "about-bob") {
		t.Error("the wrong bytes are left")
	}

	expectText(t, "from offset 0 to 2", "consumer", "seek", "--dir", dir, "mailer", "--to", "end", "--yes")
	if _, err := consumer.Commit(t.Context(), 1); !errors.Is(err, weir.ErrFenced) {
		t.Errorf("a commit after the seek gave %v", err)
	}
	expectText(t, "consumer mailer (0 behind)", "stream", "remove", "--dir", dir, "s", "--yes")
	expectOutput(t, "", "stream", "list", "--dir", dir)
}

func TestBatchesCountJoinedBlocksAsOnePartition(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	store := openStore(t, dir, weir.Options{BlockInterval: noCut})
	for _, key := range []string{"a", "b", "c"} {
		appendKeyed(t, store, key)
		streamctl(t, "info", "--dir", dir) // which cuts a block
	}
	records := 0
	for _, batch := range decodeLines[struct{ Partitions, Records int }](t, streamctl(t, "replay", "--dir", dir, "--batches", "--json")) {
		if batch.Partitions != 1 { // there are two batches if the hour has turned
			t.Errorf("a batch has %+v", batch)
		}
		records += batch.Records
	}
	if records != 3 {
		t.Errorf("the batches have %d records", records)
	}
}

func TestFollowShowsARecordBeforeItsBlockIsCut(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	store := openStore(t, dir, weir.Options{BlockInterval: noCut})
	appendKeyed(t, store, "a")
	follow := newProcess(t, "replay", "--dir", dir, "--follow", "--message-key", "a", "--json")
	stdout, err := follow.StdoutPipe()
	check(t, err)
	check(t, follow.Start())
	lines := bufio.NewScanner(stdout)
	for _, want := range []string{`{"offset":0,`, `{"offset":2,`, `{"offset":4,`} {
		if !lines.Scan() || !strings.HasPrefix(lines.Text(), want) {
			t.Fatalf("it printed %q, want %s", lines.Text(), want)
		}
		appendKeyed(t, store, "b")
		appendKeyed(t, store, "a")
	}
}

func TestInterruptedErasureFails(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	appendKeyed(t, openStore(t, dir, weir.Options{}), "a")
	erase := newProcess(t, "erase", "--dir", dir, "--key", "a")
	_, err := erase.StdinPipe() // which never answers
	check(t, err)
	n := startLogged(t, erase)
	n.awaitLog(t, `Go on\?`)
	check(t, erase.Process.Signal(syscall.SIGTERM))
	if err := erase.Wait(); erase.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %v", err)
	}
	n.awaitLog(t, "run the same command again")
}

func TestErasureSparesWhatComesWhileItAsks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	store := openStore(t, dir, weir.Options{})
	appendKeyed(t, store, "a")
	erase := newProcess(t, "erase", "--dir", dir, "--offsets", "0-")
	stdin, err := erase.StdinPipe()
	check(t, err)
	startLogged(t, erase).awaitLog(t, `Go on\?`)
	appendKeyed(t, store, "b")
	_, err = io.WriteString(stdin, "y\n")
	check(t, err)
	erase.mustSucceed(t)
	expectOutput(t, "about-b\n", "replay", "--dir", dir)
}

func TestCommandsChangeAClusterWithAMemberAway(t *testing.T) {
	t.Parallel()
	dir, first, third := t.TempDir(), freeAddr(t), freeAddr(t)
	store, err := weir.Open(dir, weir.Options{Codec: blocks.None})
	check(t, err)
	appendKeyed(t, store, "alice")
	appendKeyed(t, store, "bob")
	_, err = store.OpenConsumer(t.Context(), "s", "mailer", weir.ConsumerOptions{})
	check(t, errors.Join(err, store.Close()))
	streamctl(t, "cluster", "init", "--dir", dir, "--raft", first)
	a := startNode(t, "serve", dir, "--raft", first, "--codec", "none")
	b := startNode(t, "serve", t.TempDir(), "--raft", freeAddr(t), "--join", first, "--codec", "none")
	c := startNode(t, "serve", t.TempDir(), "--raft", third, "--join", first, "--codec", "none")
	a.awaitVoters(t, 3)
	expectOutput(t, "about-alice\nabout-bob\n", "replay", "--dir", c.dir)
	c.stop(t)

	expectText(t, `"members_away":["`+third+`"]`, "erase", "--addr", b.url, "--key", "alice", "--dry-run", "--json")
	expectText(t, "but not yet on member "+third, "erase", "--addr", b.url, "--key", "alice", "--yes")
	if isStored(t, a.dir, "alice") || isStored(t, b.dir, "alice") || !isStored(t, c.dir, "alice") {
		t.Error("the bytes should be left on the stopped member, and only there")
	}
	c = startNode(t, "serve", c.dir, "--raft", third, "--codec", "none")
	c.awaitHealth(t, 200)
	expectOutput(t, "about-bob\n", "replay", "--dir", c.dir)
	if isStored(t, c.dir, "alice") {
		t.Error("the member serves, and still has the bytes")
	}

	expectText(t, `"by":"key","records":1`, "stream", "erasures", "--dir", c.dir, "--json")
	streamctl(t, "consumer", "seek", "--dir", b.dir, "mailer", "--to", "1", "--yes")
	expectText(t, `"offset":1,"records_behind":1`, "consumer", "list", "--dir", c.dir, "--json")
	streamctl(t, "consumer", "remove", "--dir", c.dir, "mailer", "--yes")
	expectOutput(t, "", "consumer", "list", "--dir", a.dir)
	streamctl(t, "stream", "remove", "--dir", b.dir, "s", "--yes")
	expectOutput(t, "", "stream", "list", "--dir", c.dir)
}

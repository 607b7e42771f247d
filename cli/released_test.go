//go:build unix && history

package cli_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/testkit/releasedbin"
)

func TestServeExplainsAHolderOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	n := startNodeOf(t, releasedbin.Streamctl(t), "serve", t.TempDir())
	n.post(t, 200, "a")
	expectOutput(t, "a\n", "replay", "--dir", n.dir)
	expectFailure(t, "earlier release", "serve", "--dir", n.dir)
	n.stop(t)
}

func TestStateIsScannedThroughAHolderOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	n := startNodeOf(t, releasedbin.Streamctl(t), "serve", t.TempDir())
	n.post(t, 200, "ab b ab ac")
	streamctl(t, "run", "--dir", n.dir, "--job", "j", "--words", "--total", "--batch", "200ms", "--drain")
	expectOutput(t, "totals\tab\t2\ntotals\tac\t1\n", "job", "state", "--dir", n.dir, "j", "--prefix", "a")
	n.stop(t)
}

func TestReadsWithoutAQuorumWorkBetweenReleases(t *testing.T) {
	t.Parallel()
	released := releasedbin.Streamctl(t)
	for holder, client := range map[string]string{released: "streamctl", "streamctl": released} {
		dir, first := found(t)
		n := startNodeOf(t, holder, "serve", dir, "--raft", first)
		other := startNodeOf(t, holder, "serve", t.TempDir(), "--raft", freeAddr(t), "--join", first)
		n.awaitVoters(t, 2)
		n.post(t, 200, "a")
		expectOutput(t, "a\n", "replay", "--dir", dir)
		check(t, other.Process.Signal(syscall.SIGKILL))
		n.awaitHealth(t, 503)
		replay := newProgram(t, client, "replay", "--addr", n.url)
		records, err := replay.Output()
		check(t, err)
		if warned := strings.Contains(replay.stderr.String(), "no quorum"); string(records) != "a\n" || warned != (client != released) {
			t.Errorf("%s printed %q and %q", client, records, &replay.stderr)
		}
	}
}

func TestUpgradeOfAClusterThatTheFirstReleaseFounded(t *testing.T) {
	t.Parallel()
	released := releasedbin.Streamctl(t)
	dir, first, second := t.TempDir(), freeAddr(t), freeAddr(t)
	check(t, newProgram(t, released, "cluster", "init", "--dir", dir, "--raft", first).Run())
	a := startNode(t, "serve", dir, "--raft", first)
	b := startNodeOf(t, released, "serve", t.TempDir(), "--raft", second, "--join", first)
	a.awaitVoters(t, 2)
	a.post(t, 200, "a")
	hints := func() bool {
		status := newProcess(t, "cluster", "status", "--dir", dir)
		check(t, status.Run())
		return strings.Contains(status.stderr.String(), "streamctl cluster upgrade")
	}
	if hints() {
		t.Error("status suggests an upgrade that would be refused")
	}
	expectFailure(t, second+" reads only format version 1", "cluster", "upgrade", "--dir", dir, "--dry-run")
	expectFailure(t, "holds the store reads only format version 1", "erase", "--dir", b.dir, "--offsets", "0", "--dry-run")

	b.stop(t)
	b = startNode(t, "serve", b.dir, "--raft", second)
	b.post(t, 200, "b")
	eventually(t, "the hint", hints)
	expectOutput(t, "raised the store's format version to 2\n", "cluster", "upgrade", "--addr", b.url, "--yes")
	expectText(t, `"format_version":2`, "cluster", "status", "--dir", dir, "--json")
	if hints() {
		t.Error("status still suggests the upgrade")
	}
}

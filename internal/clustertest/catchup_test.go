//go:build unix

package clustertest

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestCutOffLeaderConverges(t *testing.T) {
	t.Parallel()
	c := newCluster(t, serve, smallLog)
	members := c.form(3)
	stranded, bulk := &producer{name: "stranded", lines: 3}, &producer{name: "bulk", lines: 100, padding: 1000}
	stranded.write(t, 3, members...)
	old, others := c.awaitLeader(members...)
	before := strings.Count(old.log(), snapshotInstalled)

	// It still takes itself for the leader, and puts this append in its log.
	c.network.separate(old, others...)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	called := time.Now()
	if status, _, _ := stranded.post(ctx, old, 4); status == http.StatusOK {
		t.Fatal("a leader that is cut off acknowledged an append")
	}
	bulk.write(t, 40, others...)

	c.network.heal()
	stranded.write(t, 2, old)
	stranded.history[3].called = called
	bulk.write(t, 3, members...)
	records := others[0].records()
	check(t, checkHistory(records, stranded, bulk))
	old.awaitRecords(records)
	if got := strings.Count(old.log(), snapshotInstalled) - before; got != 1 {
		t.Fatalf("the old leader installed %d snapshots, want 1", got)
	}
}

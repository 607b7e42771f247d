//go:build unix

package clustertest

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/base/kv"
)

func TestRepairRefillsAMember(t *testing.T) {
	t.Parallel()
	members := newCluster(t, serve).form(2)
	sound, damaged := members[0], members[1]
	p := &producer{name: "p", lines: 100, padding: unmerged}
	records := p.write(t, 10, sound)
	damaged.awaitRecords(records)
	damaged.streamctl("verify")
	id := damaged.id()
	damaged.stop()
	sound.stop()
	damaged.damageRecord("p 5 50 ")
	promised := damaged.raftTables()
	check(t, os.WriteFile(filepath.Join(damaged.dir, "WEIR"), []byte("garbage"), 0o600))
	if out, err := damaged.try("", "verify"); err == nil || !strings.Contains(out, "stream "+stream+", offsets") {
		t.Fatalf("verify gave %q, %v", out, err)
	}
	if _, err := damaged.try("", "repair", "--yes"); err == nil || !strings.Contains(err.Error(), "no other member") {
		t.Fatalf("with no other member running, repair gave %v", err)
	}

	sound.start() // it has no quorum, and needs none for this
	if out := damaged.streamctl("repair", "--yes"); !strings.Contains(out, "losing nothing") {
		t.Fatal(out)
	}
	if out := damaged.streamctl("verify"); !strings.HasPrefix(out, "no damage; ") || damaged.id() != id {
		t.Fatalf("node %s is now %s, and verify says %q", id, damaged.id(), out)
	}
	if got := damaged.raftTables(); !maps.Equal(got, promised) || got["VCurrentTerm"] == "" {
		t.Fatalf("its term, vote and log are %q, and were %q", got, promised)
	}
	damaged.start()
	sound.awaitVoters(sound, damaged)
	records += p.write(t, 2, damaged)
	damaged.awaitRecords(records)
	sound.awaitRecords(records)
}

func TestRepairOfTheOnlyMemberLeavesAGap(t *testing.T) {
	t.Parallel()
	only := newCluster(t, serve).form(1)[0]
	p := &producer{name: "p", lines: 100, padding: unmerged}
	p.write(t, 10, only)
	only.stop()
	only.damageRecord("p 5 50 ")
	only.streamctl("repair", "--yes")
	only.start()
	only.awaitHealth()
	joiner := only.startJoining()
	only.awaitVoters(only, joiner)
	p.write(t, 1, joiner)
	eventually(t, func() error {
		if out := joiner.streamctl("verify"); !strings.Contains(out, "no damage, 1 known gap; 1000 records") {
			return errors.New(out)
		}
		return nil
	})
}

func (m *member) raftTables() map[string]string {
	m.t.Helper()
	db, err := kv.Inspect(filepath.Join(m.dir, "db"), func(err error) { m.t.Error(err) })
	check(m.t, err)
	defer db.Close()
	tables := map[string]string{}
	check(m.t, db.Scan([]byte("A"), []byte("Z"), func(key, value []byte) (bool, error) {
		tables[string(key)] = string(value)
		return true, nil
	}))
	return tables
}

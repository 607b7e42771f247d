//go:build unix

package clustertest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/store/fsm"
)

// unmerged pads 100 lines to a block that is too large to be merged, so that the
// store has one copy of each record, in the block of its append.
const unmerged = fsm.SmallBlock / 100

func TestJoinerGetsNoDamage(t *testing.T) {
	t.Parallel()
	c := newCluster(t, serve, smallLog)
	damaged := c.form(1)[0]
	records := (&producer{name: "p", lines: 100, padding: unmerged}).write(t, 20, damaged)
	damaged.stop()
	damaged.damageRecord("p 15 50 ")

	damaged.start()
	joiner := damaged.startJoining()
	joiner.awaitDamageReport() // it has asked, and has been told why it gets no more
	damaged.awaitDamageReport()
	check(t, damaged.seesVoters(damaged))
	joiner.kill()
	if got, err := joiner.try("", "replay", "--stream", stream); got != "" || err == nil || !strings.Contains(err.Error(), "no stream") {
		t.Fatalf("the joiner has %d of %d bytes, and the error %v; want no stream at all", len(got), len(records), err)
	}
}

func TestFollowerGetsNoDamage(t *testing.T) {
	t.Parallel()
	for name, budget := range map[string]string{"from the log": "WEIR_RAFT_LOG_BYTES=4000000", "from a snapshot": smallLog} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, serve, budget)
			members := c.form(3)
			damaged, sound, behind := members[0], members[1], members[2]
			p := &producer{name: "p", lines: 100, padding: unmerged}
			records := p.write(t, 1, behind)
			behind.mustHold(records)
			behind.stop()
			records += p.write(t, 20, damaged, sound)
			sound.stop()
			damaged.stop()
			damaged.damageRecord("p 5 50 ")

			// Of these two, only the damaged one has a log long enough to lead.
			damaged.start()
			behind.start()
			damaged.awaitDamageReport()
			behind.kill()
			if got := behind.records(); !strings.HasPrefix(records, got) {
				t.Fatal(difference("the follower's stream", got, records))
			}

			behind.start()
			sound.start()
			behind.awaitRecords(records)
		})
	}
}

// damageRecord flips a bit in a stopped member's blob files wherever they hold a text.
func (m *member) damageRecord(text string) {
	m.t.Helper()
	m.records() // opening the store moves its blocks into blob files
	paths, err := filepath.Glob(filepath.Join(m.dir, "db", "*.blob"))
	check(m.t, err)
	found := false
	for _, path := range paths {
		data, err := os.ReadFile(path)
		check(m.t, err)
		if at := bytes.Index(data, []byte(text)); at >= 0 {
			data[at] ^= 1
			check(m.t, os.WriteFile(path, data, 0o600))
			found = true
		}
	}
	if !found {
		m.t.Fatalf("none of %v holds %q", paths, text)
	}
}

func (m *member) awaitDamageReport() {
	m.t.Helper()
	eventually(m.t, func() error {
		if !strings.Contains(m.log(), "damaged data") {
			return fmt.Errorf("%s has not reported the damage", m.name)
		}
		return nil
	})
	time.Sleep(500 * time.Millisecond) // for whatever it sends nonetheless
}

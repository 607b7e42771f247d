//go:build unix

package clustertest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir"
)

const people = "people"

// A person's key, data and header are random, so that no compression hides them from a search.
type person struct{ key, data, header string }

func newPerson() person { return person{rand.Text(), rand.Text(), rand.Text()} }

func (p person) message(padding int) weir.Message {
	return weir.Message{
		Key: []byte(p.key), Data: []byte(p.data + strings.Repeat(" ", padding)),
		Headers: []weir.Header{{Name: "address", Value: []byte(p.header)}},
	}
}

// filesWith searches every file of the member, and its output.
func (m *member) filesWith(p person) (paths []string) {
	m.t.Helper()
	search := func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && entry.Type().IsRegular() {
			data, err = os.ReadFile(path)
		}
		if slices.ContainsFunc([]string{p.key, p.data, p.header}, func(secret string) bool { return bytes.Contains(data, []byte(secret)) }) {
			paths = append(paths, path)
		}
		if errors.Is(err, fs.ErrNotExist) { // the node runs on
			return nil
		}
		return err
	}
	check(m.t, errors.Join(filepath.WalkDir(m.dir, search), filepath.WalkDir(m.logPath, search)))
	return paths
}

func (m *member) mustHaveForgotten(p person) {
	m.t.Helper()
	if paths := m.filesWith(p); len(paths) > 0 {
		m.t.Fatalf("erased bytes are in %v", paths)
	}
}

// An absence keeps a member from the others, and returns what ends that.
var absences = []struct {
	name string
	// returnsByHalves says that at first it reaches only a follower.
	returnsByHalves bool
	begin           func(away *member, others []*member) (end func())
}{
	{"nobody is away", false, nil},
	{"killed", true, func(away *member, _ []*member) func() {
		away.kill()
		return away.start
	}},
	{"cut off", true, func(away *member, others []*member) func() {
		away.network.separate(away, others...)
		return func() {}
	}},
	{"paused", false, func(away *member, _ []*member) func() {
		away.signal(syscall.SIGSTOP)
		return func() { away.signal(syscall.SIGCONT) }
	}},
}

func TestErasureReachesEveryFileOfEveryNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, serve)
	members := c.form(3)
	stores := map[*member]*weir.Store{}
	for _, m := range members {
		stores[m] = m.connect()
	}
	var (
		kept   []weir.Message
		reuser reuser
	)
	for _, absence := range absences {
		t.Log(absence.name)
		forgotten := newPerson()
		kept = append(kept, introduce(t, forgotten, members, stores)...)
		leader, followers := c.awaitLeader(members...)
		present, away, end := members, followers[1], func() {}
		var wantAway []string
		if absence.begin != nil {
			present, wantAway = []*member{leader, followers[0]}, []string{away.raft}
			end = absence.begin(away, present)
		}
		reuser.reuse(t, stores[leader], stores[followers[0]])

		done, err := stores[followers[0]].Erase(patiently(t), people, weir.EraseOptions{Key: []byte(forgotten.key)})
		check(t, err)
		for _, m := range present {
			m.mustHaveForgotten(forgotten)
		}
		if done.Records != uint64(2*len(members)) || !slices.Equal(done.Away, wantAway) {
			t.Fatalf("the erasure is %+v; want %d records, and %v away", done, 2*len(members), wantAway)
		}

		if absence.returnsByHalves {
			c.network.separate(away, leader)
			c.network.mend(away, followers[0])
		}
		end()
		_ = away.serves(stores[away], kept, forgotten) // it may refuse
		c.network.heal()
		for _, m := range []*member{away, followers[0], leader} {
			eventually(t, func() error { return m.serves(stores[m], kept, forgotten) })
			reuser.mustBeSeenBy(t, stores[m])
		}
	}
	for _, m := range members {
		m.streamctl("verify")
	}
}

// introduce writes of a person through each node, beside others, whose messages it returns.
func introduce(t *testing.T, p person, members []*member, stores map[*member]*weir.Store) (others []weir.Message) {
	const forABlobFile = 20 << 10
	for _, m := range members {
		first, second := newPerson().message(0), newPerson().message(0)
		offset, err := stores[m].AppendMessages(patiently(t), people, first, p.message(forABlobFile))
		check(t, err)
		receipt, err := stores[m].AppendAll(patiently(t), weir.Entry{Stream: people, Messages: []weir.Message{p.message(0), second}})
		check(t, err)
		first.Offset, second.Offset = offset, receipt.Offsets[0]+1
		others = append(others, first, second)
	}
	for _, m := range members {
		texts(t, stores[m], people)
		if len(m.filesWith(p)) == 0 {
			t.Fatalf("a search finds nothing on %s before the erasure", m.name)
		}
	}
	return others
}

// serves returns the error of a read that fails. One that succeeds must show that the member has erased.
func (m *member) serves(store *weir.Store, kept []weir.Message, forgotten person) error {
	m.t.Helper()
	got, err := readMessages(patiently(m.t), store, people)
	if slices.ContainsFunc(got, func(message weir.Message) bool { return string(message.Key) == forgotten.key }) {
		m.t.Fatalf("%s serves an erased record", m.name)
	} else if err != nil {
		return fmt.Errorf("%s: %w", m.name, err)
	}
	m.mustHaveForgotten(forgotten)
	if !slices.EqualFunc(got, kept, func(a, b weir.Message) bool { return a.Offset == b.Offset && bytes.Equal(a.Data, b.Data) }) {
		m.t.Fatalf("%s has %d records, and not the %d others at their offsets", m.name, len(got), len(kept))
	}
	return nil
}

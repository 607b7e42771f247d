package simulation

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/weir/weir"
)

// newErasure returns options, and what they select.
func (w *logWorld) newErasure(stream int) (o weir.EraseOptions, selects func(weir.Message) bool) {
	switch w.Dice.IntN(3) {
	case 0:
		key := w.key(stream)
		o.Key, *key = *key, nil // never used again, so that a search can look for it
		return o, func(m weir.Message) bool { return bytes.Equal(m.Key, o.Key) }
	case 1:
		start := w.Dice.Uint64N(w.latest()[stream].next() + 1)
		o.Offsets = []weir.OffsetRange{{Start: start, End: start + 1 + w.Dice.Uint64N(5)}}
		return o, func(m weir.Message) bool { return start <= m.Offset && m.Offset < o.Offsets[0].End }
	}
	remainder := byte(w.Dice.IntN(4))
	o.Match = func(m weir.Message) bool { return markerOf(m)[0]%4 == remainder }
	return o, o.Match
}

func (w *logWorld) erase(stream int) error {
	if !w.latest()[stream].exists {
		return nil
	}
	options, selects := w.newErasure(stream)
	var secrets [][]byte
	if options.Key != nil {
		secrets = append(secrets, options.Key)
	}
	w.propose(func(l *logState) {
		for i := range l[stream].messages {
			if m := &l[stream].messages[i]; selects(m.Message) {
				m.erasing, secrets = !m.erased, append(secrets, markerOf(m.Message))
				if m.Headers != nil {
					secrets = append(secrets, m.Headers[0].Value)
				}
			}
		}
	})
	if w.find("store", secrets) != "" {
		w.Counts["erasures begun with bytes to find"]++
	}
	if !w.OneIn(3) { // it takes more changes than most processes live for
		w.Disk.CrashAt(1+w.Dice.IntN(300), Crash(w.Dice.IntN(2)))
	}
	done, err := w.store.Erase(ctx, logStreams[stream], options)
	if err := w.confirm("erasures finished", err); err != nil {
		w.Counts["erasures cut short"]++
		return err
	}
	s, least, most := &w.latest()[stream], uint64(0), uint64(0)
	for i := range s.messages {
		if m := &s.messages[i]; m.erasing {
			m.erasing, m.erased = false, true
			if m.Offset >= s.trimmable {
				least++
			}
			most++
		}
	}
	if done.Records < least || done.Records > most {
		return Violated("stream %s: an erasure counts %d records, want %d to %d", logStreams[stream], done.Records, least, most)
	}
	w.erased, w.erasures = append(w.erased, secrets...), w.erasures+1
	w.Counts["messages erased"] += int(done.Records)
	return w.searchForErased()
}

func (w *logWorld) checkErasures() error {
	recorded, err := w.store.Erasures(ctx, "")
	if err = w.Witness(err); err == nil && len(recorded) < w.erasures {
		return Violated("%d erasures are recorded, of %d", len(recorded), w.erasures)
	}
	return err
}

func (w *logWorld) searchForErased() error {
	if path := w.find("store", w.erased); path != "" {
		return Violated("erased bytes are in %s", path)
	}
	return nil
}

// find returns a file below dir that holds one of the secrets, or would after a power cut.
func (w *logWorld) find(dir string, secrets [][]byte) string {
	w.Disk.mu.Lock()
	defer w.Disk.mu.Unlock()
	if w.Disk.survivor != nil {
		return ""
	}
	return w.Disk.find(filepath.Join(w.Root, dir)).search(dir, secrets, map[*inode]bool{nil: true})
}

func (n *inode) search(path string, secrets [][]byte, searched map[*inode]bool) string {
	if searched[n] {
		return ""
	}
	searched[n] = true
	versions := [][]byte{n.cached}
	if !bytes.Equal(n.cached, n.stored) {
		versions = append(versions, n.stored)
	}
	for _, data := range versions {
		if slices.ContainsFunc(secrets, func(secret []byte) bool { return bytes.Contains(data, secret) }) {
			return path
		}
	}
	for _, entries := range append([]change{n.entries, n.storedEntries}, n.changes...) {
		for name, child := range entries {
			if n.entries[name] != child {
				name = fmt.Sprint(name, " (removed, but not for good)")
			}
			if found := child.search(filepath.Join(path, name), secrets, searched); found != "" {
				return found
			}
		}
	}
	return ""
}

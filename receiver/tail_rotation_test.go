package receiver_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/receiver"
)

// A rotator writes numbered lines to app.log, and rotates it as loggers do.
type rotator struct {
	*logs
	random     *rand.Rand
	style      int
	header     bool
	fresh      bool     // app.log has no line yet
	extensions []string // of the rotations, oldest first
	written    []string
}

func newRotator(l *logs, seed int) *rotator {
	l.put("app.log", "")
	return &rotator{logs: l, random: rand.New(rand.NewPCG(uint64(seed), 1)), style: seed % 3, header: seed%2 == 1, fresh: true}
}

func (r *rotator) name(i int) string {
	return []string{
		fmt.Sprint("app.log.", len(r.extensions)-i),
		fmt.Sprintf("app.log-20260105%02d", i),
		fmt.Sprintf("app-2026-01-05T10-%02d-00.000.log", i),
	}[r.style] + r.extensions[i]
}

func (r *rotator) write(n int) {
	from := len(r.written)
	if r.fresh && r.header {
		r.written = append(r.written, "header")
	}
	for range n {
		r.written = append(r.written, fmt.Sprintf("line %06d", len(r.written)))
	}
	if len(r.written) > from {
		r.add("app.log", strings.Join(r.written[from:], "\n")+"\n")
		r.fresh = false
	}
}

func (r *rotator) rotate(copying bool) {
	if r.header { // files that are wholly alike cannot be told apart
		r.write(1)
	}
	var names []string
	for i := range r.extensions {
		names = append(names, r.name(i))
	}
	r.extensions = append(r.extensions, "")
	for i, name := range names {
		r.move(name, r.name(i))
	}
	if newest := r.name(len(names)); copying {
		r.put(newest, r.get("app.log"))
	} else {
		r.move("app.log", newest)
	}
	r.put("app.log", "")
	r.fresh = true
}

func (r *rotator) act() {
	switch n := r.random.IntN(8); {
	case n < 4:
		r.write([]int{0, 1, 3, 500}[r.random.IntN(4)])
	case n < 7:
		r.rotate(r.random.IntN(2) == 0)
	default:
		for i, extension := range r.extensions {
			if plain := r.name(i); extension == "" {
				r.extensions[i] = []string{".gz", ".zst"}[r.random.IntN(2)]
				r.put(r.name(i), packers[r.extensions[i]](r.get(plain)))
				r.remove(plain)
			}
		}
	}
}

func TestRandomRotations(t *testing.T) {
	for seed := range 24 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRotator(newLogs(t), seed)
				r.catchUp()
				for range 30 {
					r.act()
					switch n := r.random.IntN(10); {
					case n < 2 && r.running == nil:
						r.start(r.tail(false))
					case n < 2:
						r.stop()
					case n < 3 && r.running == nil:
						r.catchUp()
					case n < 6:
						time.Sleep(time.Duration(r.random.IntN(1500)) * time.Millisecond)
					}
				}
				r.stop()
				r.catchUp()
				wantStored(t, r.store, r.written...)
				r.warned(0, "gap")
			})
		})
	}
}

// TestRotationsAcrossKills runs itself as the child that is killed.
func TestRotationsAcrossKills(t *testing.T) {
	const storeVariable, logVariable = "WEIR_TEST_TAIL_STORE", "WEIR_TEST_TAIL_LOG"
	if dir := os.Getenv(storeVariable); dir != "" {
		s := receiver.Start(t.Context(), openAt(t, dir, weir.Options{}), stream,
			receiver.Options{Rate: 20_000, OnAck: func(uint64) { fmt.Print(".") }},
			receiver.Tail(os.Getenv(logVariable), receiver.FileOptions{}))
		time.AfterFunc(time.Minute, s.Stop)
		t.Fatalf("not killed: %v", s.Wait())
	}
	dir, r := t.TempDir(), newRotator(&logs{T: t, dir: t.TempDir()}, 3)
	r.store = openAt(t, dir, weir.Options{})
	r.catchUp()
	must(t, r.store.Close())
	for range 6 {
		r.write(1500)
		r.rotate(r.random.IntN(2) == 0)
		r.act()
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), storeVariable+"="+dir, logVariable+"="+r.path("app.log"))
		acks, err := child.StdoutPipe()
		must(t, err)
		must(t, child.Start())
		for range 4 {
			_, err = acks.Read(make([]byte, 1))
			r.act()
			time.Sleep(time.Duration(r.random.IntN(30)) * time.Millisecond)
		}
		must(t, child.Process.Kill())
		wantError(t, child.Wait(), "")
		must(t, err)
	}
	r.store = openAt(t, dir, weir.Options{})
	if len(read(t, r.store, stream)) == 0 {
		t.Error("the children stored nothing")
	}
	r.catchUp()
	wantStored(t, r.store, r.written...)
}

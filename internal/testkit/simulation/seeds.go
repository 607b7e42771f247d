package simulation

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	firstSeed   = flag.Uint64("seed", 1, "the first seed to simulate")
	seedCount   = flag.Uint64("seeds", 0, "how many seeds to simulate, if not the test's usual number")
	crashTarget = flag.Int("crashes", 0, "simulate seeds until there have been this many crashes")
)

const (
	// A failed Pebble keeps its goroutines and memory, so processes take turns.
	seedsPerProcess = 50
	// A store sleeps while it reclaims space, so more processes than cores pay.
	processesAtOnce = 4
	hangAfter       = time.Minute

	crashes                  = "crashes"
	childVariable            = "WEIR_SIMULATION_CHILD"
	seedPrefix, countsPrefix = "simulating seed ", "simulated "
)

// Counts say how often each thing has happened.
type Counts map[string]int

// RunSeeds runs a scenario for the usual number of seeds, or as the flags say,
// and stops at the first that fails. Pkg is the test's package, for the command
// that reruns that seed. It returns the counts of all seeds, or nil in a process
// that runs only some of them.
func RunSeeds(t *testing.T, pkg string, usual uint64, scenario func(*Machine) error) Counts {
	if os.Getenv(childVariable) != "" {
		runInThisProcess(t, scenario)
		return nil
	}
	if *seedCount > 0 {
		usual = *seedCount
	}
	total, started := Counts{}, time.Now()
	for done := uint64(0); total[crashes] < *crashTarget || *crashTarget == 0 && done < usual; {
		var running sync.WaitGroup
		var children []*child
		for ; len(children) < processesAtOnce && (*crashTarget > 0 || done < usual); done += seedsPerProcess {
			c, count := &child{seed: *firstSeed + done}, uint64(seedsPerProcess)
			if *crashTarget == 0 {
				count = min(count, usual-done)
			}
			children = append(children, c)
			running.Go(func() { c.err = c.run(t, count) })
		}
		running.Wait()
		for _, c := range children {
			if c.err != nil {
				t.Fatalf("seed %d: %v\nThe timing of goroutines is not seeded, so rerun it many times:\n"+
					"\tgo test %s -run '^%s$' -seed %d -seeds 1 -count 100 -failfast", c.seed, c.err, pkg, t.Name(), c.seed)
			}
			for name, n := range c.counts {
				total[name] += n
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%9d %s", total[name], name)
	}
	t.Logf("in %v", time.Since(started).Round(time.Millisecond))
	return total
}

// A child is a process that runs some of the seeds.
type child struct {
	seed   uint64 // the last that it started, so that a panic or a hang has one too
	counts Counts
	err    error
}

func (c *child) run(t *testing.T, seeds uint64) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$", fmt.Sprint("-seed=", c.seed), fmt.Sprint("-seeds=", seeds))
	command.Env = append(os.Environ(), childVariable+"=1")
	output, err := command.CombinedOutput()
	var said strings.Builder
	for line := range strings.Lines(string(output)) {
		if _, err := fmt.Sscanf(line, seedPrefix+"%d", &c.seed); err == nil {
			continue
		}
		if encoded, found := strings.CutPrefix(line, countsPrefix); !found || json.Unmarshal([]byte(encoded), &c.counts) != nil {
			said.WriteString(line)
		}
	}
	if err != nil || c.counts == nil {
		return fmt.Errorf("%w\n%s", cmp.Or(err, errors.New("it ended without its counts")), &said)
	}
	return nil
}

func runInThisProcess(t *testing.T, scenario func(*Machine) error) {
	debug.SetTraceback("all")
	counts := Counts{}
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		fmt.Printf(seedPrefix+"%d\n", seed)
		watchdog := time.AfterFunc(hangAfter, func() { panic("the simulation hangs") })
		m, err := newMachine(seed, counts)
		if err == nil {
			err = scenario(m)
		}
		m.mount.Unmount()
		watchdog.Stop()
		if err != nil {
			t.Fatal(err)
		}
		counts["seeds"]++
	}
	encoded, err := json.Marshal(counts)
	if err != nil {
		t.Fatal(err)
	}
	fmt.Printf(countsPrefix+"%s\n", encoded)
}

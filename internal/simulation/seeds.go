package simulation

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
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
	seedsPerProcess = 100
	hangAfter       = time.Minute

	crashes                  = "crashes"
	childVariable            = "WEIR_SIMULATION_CHILD"
	seedPrefix, countsPrefix = "simulating seed ", "simulated "
)

// Counts say how often each thing has happened.
type Counts map[string]int

// RunSeeds runs a scenario for the usual number of seeds, or as the flags say,
// and stops at the first that fails. Pkg is the test's package, for the command
// that reruns that seed.
func RunSeeds(t *testing.T, pkg string, usual uint64, scenario func(*Machine) error) {
	if os.Getenv(childVariable) != "" {
		runInThisProcess(t, scenario)
		return
	}
	if *seedCount > 0 {
		usual = *seedCount
	}
	total, started := Counts{}, time.Now()
	for done := uint64(0); total[crashes] < *crashTarget || *crashTarget == 0 && done < usual; done += seedsPerProcess {
		count := uint64(seedsPerProcess)
		if *crashTarget == 0 {
			count = min(count, usual-done)
		}
		if seed, err := runInChild(t, *firstSeed+done, count, total); err != nil {
			t.Fatalf("seed %d: %v\nThe timing of goroutines is not seeded, so rerun it many times:\n"+
				"\tgo test %s -run '^%s$' -seed %d -seeds 1 -count 100 -failfast", seed, err, pkg, t.Name(), seed)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%9d %s", total[name], name)
	}
	t.Logf("in %v", time.Since(started).Round(time.Millisecond))
}

// runInChild adds to total, and returns the last seed that was started. So a
// panic or a hang has a seed too.
func runInChild(t *testing.T, first, count uint64, total Counts) (seed uint64, err error) {
	self, err := os.Executable()
	if err != nil {
		return first, err
	}
	child := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$", fmt.Sprint("-seed=", first), fmt.Sprint("-seeds=", count))
	child.Env = append(os.Environ(), childVariable+"=1")
	output, err := child.CombinedOutput()
	var said strings.Builder
	var counts Counts
	for line := range strings.Lines(string(output)) {
		if _, err := fmt.Sscanf(line, seedPrefix+"%d", &seed); err == nil {
			continue
		}
		if encoded, found := strings.CutPrefix(line, countsPrefix); !found || json.Unmarshal([]byte(encoded), &counts) != nil {
			said.WriteString(line)
		}
	}
	if err != nil || counts == nil {
		return seed, fmt.Errorf("%w\n%s", err, &said)
	}
	for name, n := range counts {
		total[name] += n
	}
	return seed, nil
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
		if watchdog.Stop(); err != nil {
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

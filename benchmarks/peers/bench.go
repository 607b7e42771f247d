package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"github.com/weir/weir/benchmarks/nexmark"
	"github.com/weir/weir/benchmarks/peers/figures"
)

// A bench is what the experiments share.
type bench struct {
	options
	ctx   context.Context
	out   io.Writer
	root  string
	name  string // of the running experiment
	text  []byte
	lines [][]byte

	// These are made when first needed.
	streamctl, ingestedCorpus, batchedCorpus func() string
	sparkQueue                               func() float64
	counts                                   wordCounts
	python, largeCorpus                      func() string
	market                                   func() *market

	queries         []nexmark.Query
	figures, reused figures.Set

	profiles []*profile.Profile
}

// A failure unwinds to attempt, as testing.B.Fatal would. Other goroutines
// return their errors instead.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// attempt returns the failure of work, if any.
func attempt(stage string, work func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = fmt.Errorf("%s: %w", stage, r.error)
		default:
			panic(r)
		}
	}()
	work()
	return nil
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func require(holds bool, format string, args ...any) {
	if !holds {
		check(fmt.Errorf(format, args...))
	}
}

func (b *bench) newDir() string { return must(os.MkdirTemp(b.root, "")) }

// A side is one contestant. Each call measures it once.
type side func() float64

// interleave measures the sides in turn, so that a noisy spell hits them all,
// and returns their medians.
func (b *bench) interleave(sides ...side) []float64 {
	samples := make([][]float64, len(sides))
	for range b.runs {
		for i, measure := range sides {
			check(b.ctx.Err())
			samples[i] = append(samples[i], measure())
		}
	}
	log.Printf("  samples, weir's first: %.4g", samples)
	medians := make([]float64, len(sides))
	for i := range sides {
		medians[i] = median(samples[i])
	}
	return medians
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// timed returns the seconds that work takes, with earlier garbage gone.
func timed(work func()) float64 {
	runtime.GC()
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

// profiled is timed for weir's side, which -cpuprofile covers.
func (b *bench) profiled(work func()) float64 {
	if b.cpuProfile == "" {
		return timed(work)
	}
	runtime.GC()
	var buffer bytes.Buffer
	check(pprof.StartCPUProfile(&buffer))
	start := time.Now()
	work()
	seconds := time.Since(start).Seconds()
	pprof.StopCPUProfile()
	b.profiles = append(b.profiles, must(profile.Parse(&buffer)))
	return seconds
}

func (b *bench) saveProfile() {
	if b.cpuProfile == "" {
		return
	}
	require(len(b.profiles) > 0, "nothing to profile: none of these rows runs weir in this process")
	var buffer bytes.Buffer
	check(must(profile.Merge(b.profiles)).Write(&buffer))
	check(os.WriteFile(b.cpuProfile, buffer.Bytes(), 0o644))
}

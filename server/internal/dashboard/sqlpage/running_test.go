//go:build browser

package sqlpage_test

import (
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testkit/chromium"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/weirsql"
)

// hurry has the page's pauses pass ten times as fast, and keeps the longest that it has asked for.
const hurry = `const wait = setTimeout;
	window.longestPause = 0;
	window.setTimeout = (wake, ms) => (longestPause = Math.max(longestPause, ms), wait(wake, ms / 10))`

func runsAgainAsDataArrives(t *testing.T, b *chromium.Tab) {
	var gate sync.Mutex
	gated := weirsql.Func1("gated", func(n int64) (int64, error) {
		gate.Lock()
		defer gate.Unlock()
		return n, nil
	})
	a := newAnalyst(t, b, weirsql.Options{Funcs: []weirsql.Func{gated}})
	a.appendNumbers("s", 1)
	a.open()
	a.script(hurry)
	a.run("SELECT gated(count(*)) FROM s")
	a.Do(chromedp.Click("#sql-live"))
	a.AwaitText("#sql-status", "Runs again as data arrives")
	a.appendNumbers("s", 1)
	a.awaitFigure("2")

	a.script(`for (const _ of [1, 2]) document.querySelector('#sql-live').click()`)
	a.AwaitText("#sql-status", "Runs again as data arrives")

	runs, checks := a.started.Load(), a.checks.Load()
	a.appendNumbers("other", 1)
	a.eventually("it keeps checking", func() bool { return a.checks.Load() > checks+5 })
	expect.Equal(t, a.started.Load(), runs)

	gate.Lock()
	a.appendNumbers("s", 1)
	a.eventually("it runs again", func() bool { return a.started.Load() > runs })
	a.appendNumbers("s", 1)
	a.AwaitText("#sql-status", "Running for")
	expect.Equal(t, a.started.Load(), runs+1)
	gate.Unlock()
	a.awaitFigure("4")
	a.Await("longestPause >= 4000")
	expect.Equal(t, a.overlapped.Load(), 0)

	a.script(`Object.defineProperty(document, 'hidden', { configurable: true, get: () => (window.asked = (window.asked ?? 0) + 1, true) })`)
	a.Await("window.asked > 2")
	runs, checks = a.started.Load(), a.checks.Load()
	a.appendNumbers("s", 1)
	a.Await("asked > 10")
	expect.Equal(t, [2]int64{a.started.Load(), a.checks.Load()}, [2]int64{runs, checks})
	a.script(`delete document.hidden`)
	a.awaitFigure("5")
	a.ExpectQuietConsole()

	a.down.Store(true)
	a.appendNumbers("s", 1)
	a.AwaitText("#sql-failure", "does not answer")
	a.Await(`document.querySelector('#sql-result.stale')`)
	a.down.Store(false)
	a.awaitFigure("6")
	a.expectTexts("#sql-failure")

	a.Do(chromedp.Click("#sql-stop"))
	a.awaitIdle()
	a.Await(`!document.querySelector('#sql-live').checked && !location.hash.includes('live')`)
	a.awaitFigure("6")
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // for what a sync.Pool holds
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// residentHeap includes garbage, and what is free but not yet returned to the system.
func residentHeap() int64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapSys - stats.HeapReleased)
}

// spillFiles counts descriptors, since the files have no names.
func spillFiles() (n int) {
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); strings.Contains(target, "weir-sql-") {
			n++
		}
	}
	return n
}

func stopGivesEverythingBack(t *testing.T, b *chromium.Tab) {
	if runtime.GOOS != "linux" {
		t.Skip("it finds spill files in /proc")
	}
	const (
		memory = 32 << 20
		// Left alone, it would crawl until the server's limit.
		endless = "SELECT paced(a.n * 10000 + b.n), repeat('x', 200) || a.n FROM s a, s b ORDER BY 2, 1"
	)
	var crawl atomic.Bool
	paced := weirsql.Func1("paced", func(n int64) (int64, error) {
		if crawl.Load() && n%100 == 0 {
			time.Sleep(time.Millisecond)
		}
		return n, nil
	})
	a := newAnalyst(t, b, weirsql.Options{Memory: memory, Funcs: []weirsql.Func{paced}})
	a.appendNumbers("s", 10_000)
	a.open()
	a.run("SELECT count(*) FROM s")
	idle := liveHeap()
	debug.FreeOSMemory()
	idleResident := residentHeap()

	here := func() {
		a.Await(`document.querySelector('#sql-text').checkVisibility()`)
		a.start(endless)
	}
	for _, way := range []struct {
		name       string
		start, end func()
	}{
		{"Stop", here, func() {
			a.Do(chromedp.Click("#sql-stop"))
			a.AwaitText("#sql-status", "Stopped")
		}},
		{"another query", here, func() { a.run("SELECT 1") }},
		{"a closed tab", func() { a.script("window.tab = open(%q)", a.link(endless)) }, func() { a.script("tab.close()") }},
		{"another page", here, func() {
			a.Do(chromedp.Click("nav [data-page=streams]"))
			a.Await(`!document.querySelector('#sql-text').checkVisibility()`)
		}},
		{"another site", func() {
			a.Do(chromedp.Click("nav [data-page=sql]"))
			here()
		}, func() { a.Do(chromedp.Navigate("about:blank")) }},
	} {
		crawl.Store(false)
		way.start()
		a.eventually("the query spills and holds memory", func() bool {
			crawl.Store(spillFiles() > 0)
			return crawl.Load() && liveHeap() > idle+memory/4
		})
		way.end()
		a.eventually(way.name+" ends the query", func() bool { return a.running.Load() == 0 })

		if kept := residentHeap() - idleResident; kept > memory/2 {
			t.Fatalf("after %s the process keeps %d more bytes from the system", way.name, kept)
		}
		var stacks strings.Builder
		expect.NoError(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		files, held, works := spillFiles(), liveHeap()-idle, strings.Contains(stacks.String(), "internal/sql/exec")
		if files > 0 || held > memory/8 || works {
			t.Fatalf("after %s there are %d spill files and %d bytes more on the heap; a goroutine still works: %t", way.name, files, held, works)
		}
	}
}

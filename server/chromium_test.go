//go:build browser

package server

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// patience bounds one step.
const patience = 20 * time.Second

// A tab is the one page of a fresh headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu         sync.Mutex
	complaints []string
}

func openTab(t *testing.T) *tab {
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath("chromium"), chromedp.WindowSize(1280, 900)} // chromedp makes a fresh user-data-dir
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	options = append(options, chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, giveUp := context.WithTimeout(context.Background(), 2*time.Minute)
	ctx, endBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, endTab := chromedp.NewContext(ctx)
	b, messages := &tab{t: t, ctx: ctx}, chromedp.Console(ctx)
	var listener sync.WaitGroup
	listener.Go(func() {
		for message, err := range messages {
			if err == nil && slices.Contains([]chromedp.ConsoleType{chromedp.ConsoleWarning, chromedp.ConsoleError, chromedp.ConsoleException}, message.Type) {
				b.mu.Lock()
				b.complaints = append(b.complaints, fmt.Sprint(message, " at ", message.URL))
				b.mu.Unlock()
			}
		}
	})
	t.Cleanup(func() {
		endTab()
		endBrowser()
		giveUp()
		listener.Wait()
	})
	return b
}

// expectQuietConsole also covers violations of the content security policy, which Chromium logs as errors.
func (b *tab) expectQuietConsole() {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.complaints) > 0 {
		b.t.Errorf("the console has %q", b.complaints)
	}
}

func (b *tab) expectComplaint(text string) {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !strings.Contains(strings.Join(b.complaints, "\n"), text) {
		b.t.Errorf("the console has nothing of %s in %q", text, b.complaints)
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	check(b.t, chromedp.Do(ctx, steps...))
}

func evaluate[T any](b *tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	check(b.t, err)
	return value
}

// await waits for a condition in JavaScript, also across a navigation.
func (b *tab) await(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		met, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		if met {
			return
		}
		if time.Now().After(deadline) {
			b.expectQuietConsole()
			b.t.Fatalf("never true (%v): %s\nthe page says: %.3000s", err, condition, evaluate[string](b, "document.body.innerText"))
		}
	}
}

// awaitText waits until an element shows some text.
func (b *tab) awaitText(selector, text string) {
	b.t.Helper()
	quoted, err := json.Marshal(text)
	check(b.t, err)
	b.await(fmt.Sprintf("(e => e?.checkVisibility() && e.innerText.includes(%s))(document.querySelector(%q))", quoted, selector))
}

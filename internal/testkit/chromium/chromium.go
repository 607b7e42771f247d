// Package chromium drives a headless Chromium in the tests behind the tag browser.
package chromium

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
const patience = 40 * time.Second

// A Tab is the one page of a fresh headless Chromium.
type Tab struct {
	t   *testing.T
	ctx context.Context

	mu         sync.Mutex
	complaints []string
}

// Open starts a browser that ends with the test.
func Open(t *testing.T, more ...chromedp.ExecAllocatorOption) *Tab {
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath("chromium"), chromedp.WindowSize(1280, 900)} // chromedp makes a fresh user-data-dir
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync",
		"hide-scrollbars", // as on a phone, where they take no width
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	options = append(options, chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, giveUp := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, endBrowser := chromedp.NewExecAllocator(ctx, append(options, more...)...)
	ctx, endTab := chromedp.NewContext(ctx)
	b, messages := &Tab{t: t, ctx: ctx}, chromedp.Console(ctx)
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

// Run runs a subtest in the tab, at a desktop's size and with an empty console.
func (b *Tab) Run(name string, story func(*testing.T, *Tab)) {
	parent := b.t
	parent.Run(name, func(t *testing.T) {
		b.t = t
		defer func() { b.t = parent }()
		b.Do(chromedp.Navigate("about:blank"))
		b.Desktop()
		b.mu.Lock()
		b.complaints = nil
		b.mu.Unlock()
		story(t, b)
	})
}

func (b *Tab) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// ExpectQuietConsole also covers violations of the content security policy, which Chromium logs as errors.
func (b *Tab) ExpectQuietConsole() {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.complaints) > 0 {
		b.t.Errorf("the console has %q", b.complaints)
	}
}

// ExpectComplaint fails unless the console has an error or a warning with this text.
func (b *Tab) ExpectComplaint(text string) {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !strings.Contains(strings.Join(b.complaints, "\n"), text) {
		b.t.Errorf("the console has nothing of %s in %q", text, b.complaints)
	}
}

// Do takes steps that must succeed.
func (b *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	b.check(chromedp.Do(ctx, steps...))
}

// Evaluate returns the value of a script, or of its promise.
func Evaluate[T any](b *Tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	b.check(err)
	return value
}

// Await waits for a condition in JavaScript, also across a navigation.
func (b *Tab) Await(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		met, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		if met {
			return
		}
		if time.Now().After(deadline) {
			b.ExpectQuietConsole()
			b.t.Fatalf("never true (%v): %s\nthe page says: %.3000s", err, condition, Evaluate[string](b, "document.body.innerText"))
		}
	}
}

// AwaitText waits until an element shows some text.
func (b *Tab) AwaitText(selector, text string) {
	b.t.Helper()
	quoted, err := json.Marshal(text)
	b.check(err)
	b.Await(fmt.Sprintf("(e => e?.checkVisibility() && e.innerText.includes(%s))(document.querySelector(%q))", quoted, selector))
}

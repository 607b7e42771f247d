//go:build browser

package dashboard_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir"
	"github.com/weir/weir/cli"
	"github.com/weir/weir/internal/testkit/chromium"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server"
)

// Under the name streamctl, the test is that command.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "streamctl" {
		cli.Main(cli.Options{})
		return
	}
	m.Run()
}

// shell prepares a line as if it were pasted into a terminal somewhere else on this machine.
func shell(t *testing.T, line, token string) *exec.Cmd {
	self, err := os.Executable()
	expect.NoError(t, err)
	home := t.TempDir()
	expect.NoError(t, os.Symlink(self, filepath.Join(home, "streamctl")))
	cmd := exec.CommandContext(t.Context(), "bash", "-c", line)
	cmd.Dir, cmd.Env = home, []string{"PATH=" + home + ":" + os.Getenv("PATH"), "WEIR_TOKEN=" + token}
	return cmd
}

func printsCommandsThatWork(t *testing.T, b *chromium.Tab) {
	for name, token := range map[string]string{"it's $HOME  `data`": "", "a'\\\t\xff\u202e": "open-sesame"} {
		t.Chdir(t.TempDir()) // the store's directory is relative
		store, err := weir.Open(name, weir.Options{})
		expect.NoError(t, err)
		t.Cleanup(func() { expect.NoError(t, store.Close()) })
		url := serve(t, http.StripPrefix("/a'b", server.New(store, server.Options{Dashboard: true, Token: token})))
		b.Phone()
		b.Do(chromedp.Navigate(url + "a'b/?x#/"))
		if token != "" {
			b.Do(chromedp.SendKeys("#token", token+kb.Enter))
		}
		b.AwaitText("#first-steps", "curl")
		b.ExpectOnScreen("#first-steps .command")
		b.ExpectFits()
		b.Screenshot("empty")
		lines := chromium.Evaluate[[]string](b, `[...document.querySelectorAll('#page-overview .command code')].map(e => e.innerText)`)
		if len(lines) != 3 {
			t.Fatalf("the commands are %q", lines)
		}
		for _, line := range lines[:2] {
			if output, err := shell(t, line, token).CombinedOutput(); err != nil {
				t.Fatalf("%s: %v: %s", line, err, output)
			}
		}
		var records []string
		for record, err := range store.Read(t.Context(), "logs", weir.ReadOptions{}) {
			expect.NoError(t, err)
			records = append(records, string(record.Data))
		}
		expect.Equal(t, records, []string{"hello", "hello"})

		job := shell(t, "exec "+lines[2], token)
		expect.NoError(t, job.Start())
		t.Cleanup(func() { _ = job.Wait() }) // the end of the test kills it
		b.AwaitText("#jobs article", "counts")
	}
}

package cli

import (
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAnInstantRepeatIsNoSecondSignal(t *testing.T) {
	for name, c := range map[string]struct {
		pause  time.Duration
		signal os.Signal
		quits  bool
	}{
		"from timeout":   {time.Millisecond, os.Interrupt, false},
		"from a person":  {100 * time.Millisecond, os.Interrupt, true},
		"another signal": {time.Millisecond, syscall.SIGTERM, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			signals, quit := make(chan os.Signal, 2), false
			go func() {
				awaitSecondSignal(os.Interrupt, signals)
				quit = true
			}()
			time.Sleep(c.pause)
			signals <- c.signal
			if synctest.Wait(); quit != c.quits {
				t.Errorf("%s: quit is %v", name, quit)
			}
			signals <- os.Interrupt
			if synctest.Wait(); !quit {
				t.Errorf("%s: one more signal did not quit", name)
			}
		})
	}
}

package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

func logins(account string, ok bool, n int) []string {
	return slices.Repeat([]string{fmt.Sprintf(`{"account":%q,"ok":%t}`, account, ok)}, n)
}

func wantAlerts(t *testing.T, rows []string, want ...alert) {
	t.Helper()
	var got []alert
	for _, row := range rows {
		var saved struct{ Value alert }
		if err := json.Unmarshal([]byte(row), &saved); err != nil {
			t.Fatal(err)
		}
		got = append(got, saved.Value)
	}
	if !slices.Equal(got, want) {
		t.Errorf("alerts are %v, want %v", got, want)
	}
}

func TestAStreakSurvivesAPowerCutAndABadRecord(t *testing.T) {
	h := weirtest.New(t)
	h.Start(abuseJob(5))
	h.Append("logins", logins("root", false, 4)...)
	h.Advance(time.Second)
	h.Restart()
	h.Append("logins", "not JSON")
	h.Append("logins", logins("root", false, 2)...)
	h.Append("logins", logins("root", true, 2)...)
	h.Advance(time.Second)

	wantAlerts(t, h.Records("alerts"), alert{"root", "guessing", 5}, alert{"root", "takeover", 6})
	if letters := h.Records("bad-logins"); len(letters) != 1 || !strings.Contains(letters[0], "not JSON") {
		t.Errorf("dead letters are %q", letters)
	}
}

func TestAQuietAccountIsForgotten(t *testing.T) {
	h := weirtest.New(t)
	h.Start(abuseJob(5))
	h.Append("logins", logins("quick", false, 4)...)
	h.Append("logins", logins("slow", false, 4)...)
	h.Advance(forgetAfter - time.Minute)
	h.Append("logins", logins("quick", false, 1)...)
	h.Advance(2 * time.Minute)
	h.Append("logins", logins("slow", false, 1)...)
	h.Advance(time.Second)
	wantAlerts(t, h.Records("alerts"), alert{"quick", "guessing", 5})
}

func TestABacktestChangesNothing(t *testing.T) {
	h := weirtest.New(t)
	h.Start(abuseJob(5))
	h.Append("logins", logins("root", false, 4)...)
	h.Advance(time.Second)

	var out strings.Builder
	if err := abuseJob(3).Replay(t.Context(), h.Store(), &out, dstream.ReplayOptions{}); err != nil {
		t.Fatal(err)
	}
	wantAlerts(t, slices.Collect(strings.Lines(out.String())), alert{"root", "guessing", 3})

	h.Append("logins", logins("root", false, 1)...)
	h.Advance(time.Second)
	wantAlerts(t, h.Records("alerts"), alert{"root", "guessing", 5})
}

func TestCommands(t *testing.T) {
	dir := t.TempDir()
	execute := func(args ...string) []string {
		var out strings.Builder
		root := command()
		root.SetOut(&out)
		root.SetArgs(append(args, "--dir", dir))
		if err := root.ExecuteContext(t.Context()); err != nil {
			t.Fatalf("%v: %v", args, err)
		}
		return slices.Collect(strings.Lines(out.String()))
	}
	live := execute("simulate")
	wantAlerts(t, live, alert{"admin", "guessing", 5}, alert{"admin", "takeover", 10})
	if replayed := execute("ctl", "replay", "--job", "abuse"); !slices.Equal(replayed, live) {
		t.Errorf("the replay gave %q, and the live run %q", replayed, live)
	}
	if stricter := execute("backtest", "--threshold", "3"); len(stricter) <= len(live) {
		t.Errorf("a stricter rule gave only %q", stricter)
	}
}

package main

import (
	"os"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	launchIfAsked()
	os.Exit(m.Run())
}

func TestAnswersAgree(t *testing.T) {
	names := []string{"replay", "replay-batches", "replay-go", "bulk", "concurrent", "lone", "read", "follow", "written", "cores", "ads", "keys"}
	var table strings.Builder
	o := options{megabytes: 0.3, runs: 1, sparkRuns: 1, only: "^(" + strings.Join(names, "|") + ")$"}
	if err := compare(t.Context(), o, &table); err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		if !strings.Contains(table.String(), "\n| "+name+" |") {
			t.Errorf("no row for %s in:\n%s", name, &table)
		}
	}
}

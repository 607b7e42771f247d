package main

import (
	"os"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	if os.Getenv(nodeSetting) != "" {
		main()
	} else {
		m.Run()
	}
}

func TestWritesAndTheJobOutliveTheLeader(t *testing.T) {
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatalf("%v, after\n%s", err, &out)
	}
	_, afterKill, _ := strings.Cut(out.String(), "Killed the leader")
	const want = "put out [1 2 3 4 5 6 7 8 9 10 11 12] and counted 12"
	if strings.Count(afterKill, "acknowledged") != writes/2 || !strings.Contains(afterKill, want) {
		t.Errorf("got\n%swant %d acks after the kill, and %q", &out, writes/2, want)
	}
}

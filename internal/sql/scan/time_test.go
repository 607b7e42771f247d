package scan

import (
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/internal/sql/vec"
)

func TestTimesDoNotDependOnTheOneBefore(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	var remembering timeReader
	for range 50_000 {
		text := []byte(pick("2025-01-01 23:59", "2025-01-01 23:59", "2025-01-01T23:58", "9999-12-31 23:59", "2025-02-30 00:00") +
			pick(":00", ":59", ":60", "") + pick("", ".", ".5", ".123", ".999999", ".9999999") + pick("", "", "Z", "+01", "-01:30"))
		if r.IntN(4) == 0 {
			text[r.IntN(len(text))] = "069:.Zx"[r.IntN(7)]
		}
		got, ok := remembering.read(string(text))
		if want, wantOK := new(vec.TimeReader).Read(string(text)); ok != wantOK || ok && got != want {
			t.Fatalf("%s is %d, %v; want %d, %v", text, got, ok, want, wantOK)
		}
	}
}

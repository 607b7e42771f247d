package control

import (
	"errors"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/store/node"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// must fails the test with a panic, so that it can wrap a call.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantErr(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

func closing[B backend.Backend](t testing.TB, b B) B {
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Errorf("close: %v", err)
		}
	})
	return b
}

func hold(t testing.TB, dir string) *server {
	return closing(t, Serve(must(node.Open(dir, node.Options{}))).(*server))
}

func join(t testing.TB, dir string) *client {
	t.Helper()
	b, remote, err := Attach(t.Context(), dir, node.Options{})
	wantErr(t, err, nil)
	closing(t, b)
	expect.Equal(t, remote, true)
	return b.(*client)
}

func entry(records ...string) backend.Entry {
	e := backend.Entry{Stream: "s"}
	for _, record := range records {
		e.Records = append(e.Records, []byte(record))
	}
	return e
}

func claimed(claim backend.Claim, records ...string) backend.Entry {
	e := entry(records...)
	e.Claim = claim
	return e
}

func store(t testing.TB, b backend.Backend, e backend.Entry) (duplicate bool, err error) {
	ack, err := b.Append(t.Context(), e)
	if err != nil {
		return false, err
	}
	return ack.Wait(t.Context())
}

func readAll(t testing.TB, b backend.Backend) (records []string) {
	t.Helper()
	wantErr(t, b.Settle(t.Context(), backend.Settling{}), nil)
	for ref, err := range backend.FailAtGaps.Blocks(t.Context(), b, backend.BlockQuery{Stream: "s"}) {
		for _, record := range must(backend.ReadBlock(t.Context(), b, "s", must(ref, err))).Values() {
			records = append(records, string(record))
		}
	}
	return records
}

package database

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestAStatementWaitsForAPlaceAndHasItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, start := New(nil, Options{}).Limited(Limits{Statements: 1, Timeout: 40 * time.Second}), time.Now()
		slow := make(chan error)
		go func() {
			slow <- db.Within(t.Context(), func(ctx context.Context) error {
				<-ctx.Done()
				return ctx.Err()
			})
		}()
		synctest.Wait()
		other, quick := db.With(func(*Options) {}), func(context.Context) error { return nil }
		expect.Error(t, other.Within(t.Context(), quick), ErrBusy)
		expect.Equal(t, time.Since(start), 30*time.Second)
		expect.NoError(t, other.Within(t.Context(), quick))
		expect.Equal(t, time.Since(start), 40*time.Second)
		expect.Error(t, <-slow, ErrTimeout, "40s")
	})
}

func TestBindingEndsWithItsContext(t *testing.T) {
	statements, err := bind.Split("SELECT length(repeat('x', 9))")
	expect.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = statements[0].Bind(bind.Options{Context: ctx})
	expect.Error(t, err, context.Canceled)
}

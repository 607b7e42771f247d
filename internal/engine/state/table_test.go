package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
)

// A mapBase gives pages of two keys, so that scans cross many.
type mapBase struct {
	values  map[string][]byte
	fetched int
	err     error
	refuses bool
}

func (b *mapBase) State(_ context.Context, q backend.StateQuery) (page backend.StatePage, _ error) {
	for _, key := range q.Keys {
		page.Values, b.fetched = append(page.Values, b.values[string(key)]), b.fetched+1
	}
	for _, key := range keysIn(b.values, string(q.Lower), string(q.Upper)) {
		b.fetched++
		page.Keys, page.Values = append(page.Keys, []byte(key)), append(page.Values, b.values[key])
		if page.More = len(page.Keys) == 2; page.More {
			break
		}
	}
	return page, b.err
}

func (b *mapBase) save(changes jobs.Changes) {
	for i, key := range changes.Keys {
		if b.values[string(key)] = changes.Values[i]; changes.Values[i] == nil {
			delete(b.values, string(key))
		}
	}
}

func (b *mapBase) Spill(_ context.Context, changes jobs.Changes) error {
	if b.refuses {
		return ErrNoSpill
	}
	b.save(changes)
	return nil
}

func keysIn(values map[string][]byte, lower, upper string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(key string) bool { return key < lower || key >= upper })
}

func TestTableAndTxMatchAMap(t *testing.T) {
	var names []string
	for _, first := range "eks" {
		for _, rest := range []string{"", "\x00", "\x00\x00", "a", "ab", "b", "c", "d", "\xff"} {
			names = append(names, string(first)+rest)
		}
	}
	keys := rapid.SampledFrom(names)
	rapid.Check(t, func(rt *rapid.T) {
		ctx, base := rt.Context(), &mapBase{values: map[string][]byte{}, refuses: rapid.Bool().Draw(rt, "refuses")}
		must := func(err error) {
			if err != nil {
				rt.Fatal(err)
			}
		}
		budget := NewBudget(base, rapid.SampledFrom([]int{1, 1000, 1 << 20}).Draw(rt, "budget"))
		table := budget.NewTable("job", "op")
		tx, model, kept, count := table.Begin(ctx), map[string][]byte{}, map[string][]byte{}, 0
		apply := func(*rapid.T) {
			tx.Settle()
			must(tx.Apply())
			tx, kept = table.Begin(ctx), maps.Clone(model)
			if pending, copied, _ := budget.used(); !base.refuses && pending+copied > budget.limit {
				rt.Fatalf("%d and %d bytes are over the budget", pending, copied)
			}
		}
		set := func(rt *rapid.T) {
			key := keys.Draw(rt, "key")
			count++
			model[key] = fmt.Append(nil, count)
			tx.Set(key, model[key])
		}
		rt.Repeat(map[string]func(*rapid.T){
			"set": set, "set too": set, "apply": apply,
			"delete": func(rt *rapid.T) {
				key := keys.Draw(rt, "key")
				tx.Set(key, nil)
				delete(model, key)
			},
			"keep": func(*rapid.T) { tx.Keep(); kept = maps.Clone(model) },
			"undo": func(*rapid.T) { tx.Undo(); model = maps.Clone(kept) },
			"warm": func(*rapid.T) { must(table.Warm(ctx)) },
			"commit": func(rt *rapid.T) {
				apply(rt)
				base.save(table.TakeChanges())
				must(budget.Committed(ctx))
				if !maps.EqualFunc(base.values, model, bytes.Equal) || budget.PendingBytes() != 0 {
					rt.Fatalf("committed %q and left %d bytes, want %q", base.values, budget.PendingBytes(), model)
				}
			},
			"": func(rt *rapid.T) {
				key := keys.Draw(rt, "key")
				if value, err := tx.Get(key); err != nil || !bytes.Equal(value, model[key]) {
					rt.Fatalf("%q is %q, %v; want %q", key, value, err, model[key])
				}
				lower, upper, limit := keys.Draw(rt, "lower"), After(keys.Draw(rt, "upper")), rapid.IntRange(1, 30).Draw(rt, "limit")
				var got []string
				must(tx.Scan(lower, upper, func(key string, value []byte) (bool, error) {
					if got = append(got, key); !bytes.Equal(value, model[key]) {
						rt.Fatalf("scanned %q as %q, want %q", key, value, model[key])
					}
					return len(got) < limit, nil
				}))
				if want := keysIn(model, lower, upper); !slices.Equal(got, want[:min(limit, len(want))]) {
					rt.Fatalf("scanned %q, want %d of %q", got, limit, want)
				}
			},
		})
	})
}

func TestTableThatFitsReadsNothingAndOneThatShrinksFitsAgain(t *testing.T) {
	ctx, base := t.Context(), &mapBase{values: map[string][]byte{}}
	budget := NewBudget(base, 10_000)
	table := budget.NewTable("job", "op")
	fetches := func(value []byte, commits int) int {
		t.Helper()
		err := table.Apply(ctx, []Item{{"ka", []byte("a")}, {"kb", value}})
		for range commits {
			base.save(table.TakeChanges())
			err = errors.Join(err, budget.Committed(ctx))
		}
		base.fetched = 0
		if _, failed := table.Get(ctx, "ka", "absent"); errors.Join(err, failed) != nil {
			t.Fatal(err, failed)
		}
		return base.fetched
	}
	if err := table.Warm(ctx); err != nil {
		t.Fatal(err)
	}
	if got := []int{fetches(Present, 1), fetches(make([]byte, 20_000), 1), fetches(nil, 256)}; !slices.Equal(got, []int{0, 1, 0}) { // its filter knows the absent key
		t.Errorf("fetched %v keys", got)
	}
}

func TestKeyThatComesAndGoesLeavesNoTrace(t *testing.T) {
	tx := NewBudget(&mapBase{}, 1<<20).NewTable("job", "op").Begin(t.Context())
	tx.Set("k", Present)
	if tx.Set("k", nil); tx.changed.Len() != 0 {
		t.Error("each later scan would step over it")
	}
}

func TestErrorsOfTheBaseAndVisitorAreReturned(t *testing.T) {
	failure := errors.New("failure")
	base := &mapBase{values: map[string][]byte{"a": {1}}}
	table := NewTable(base, "job", "op")
	table.Set("b", []byte{2})
	scan := func(lower string, err error) error {
		return table.Scan(t.Context(), lower, "z", func(string, []byte) (bool, error) { return true, err })
	}
	stored, pending := scan("a", failure), scan("b", failure)
	base.err = failure
	_, get := table.Get(t.Context(), "a")
	for i, err := range []error{stored, pending, get, scan("a", nil)} {
		if !errors.Is(err, failure) {
			t.Errorf("case %d: got %v", i, err)
		}
	}
}

func TestScratchHoldsStateUntilClosed(t *testing.T) {
	var scratch Scratch
	value := bytes.Repeat([]byte("v"), 100<<10) // a scan of fifty takes several pages
	wantKeys := func(operator string, want int) {
		t.Helper()
		table, n := NewTable(&scratch, "job", operator), 0
		scanErr := table.Scan(t.Context(), "k", "l", func(_ string, v []byte) (bool, error) { n++; return bytes.Equal(v, value), nil })
		values, err := table.Get(t.Context(), "k0", "absent")
		if err = errors.Join(err, scanErr); err != nil || n != want || (values[0] != nil) != (want == 50) || values[1] != nil {
			t.Fatalf("%s has %d keys, want %d; error %v", operator, n, want, err)
		}
	}
	budget := NewBudget(&scratch, 1)
	table := budget.NewTable("job", "op")
	save := func() {
		if err := budget.Fit(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 50 {
		table.Set(fmt.Sprint("k", i), value)
	}
	save()
	wantKeys("op", 50)
	wantKeys("o", 0)
	table.Delete("k0")
	save()
	wantKeys("op", 49)
	if err := scratch.Close(); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(scratch.dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("after Close: %v", err)
	}
}

func TestScratchHidesWhatItRemovesFromTheStateUnderIt(t *testing.T) {
	ctx, under, model := t.Context(), &mapBase{values: map[string][]byte{}}, map[string][]byte{}
	scratch := Scratch{Under: under}
	defer scratch.Close()
	table := NewBudget(&scratch, 1).NewTable("job", "op")
	var changes []Item
	for i := range 60 {
		key := fmt.Sprintf("k%02d", i)
		if i%4 != 3 {
			under.values[key], model[key] = []byte("old"), []byte("old")
		}
		if i < 30 || i%5 == 0 { // whole pages of removals come first
			changes = append(changes, Item{Key: key})
			delete(model, key)
		} else if i%3 == 0 {
			changes, model[key] = append(changes, Item{key, []byte("new")}), []byte("new")
		}
	}
	got := map[string][]byte{}
	err := errors.Join(table.Apply(ctx, changes), table.ScanPrefix(ctx, 'k', func(key string, value []byte) error {
		got[key] = value
		return nil
	}))
	values, failed := table.Get(ctx, "k00", "k32", "k33")
	if err = errors.Join(err, failed); err != nil || !maps.EqualFunc(got, model, bytes.Equal) || fmt.Sprintf("%q", values) != `["" "old" "new"]` || values[0] != nil {
		t.Errorf("scanned %q and got %q, %v; want %q", got, values, err, model)
	}
}

func TestTimeKeysSortByTime(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		a, b, rest := rapid.Int64().Draw(rt, "a"), rapid.Int64().Draw(rt, "b"), rapid.String().Draw(rt, "rest")
		key := TimeKey('t', a, rest)
		if at, tail := SplitTimeKey(key); at != a || tail != rest || (key < TimeKey('t', b, "")) != (a < b) {
			rt.Fatalf("%q splits into %d and %q, or is out of order", key, at, tail)
		}
	})
}

func TestTableThatOutgrowsMemoryReadsEveryStoredKeyAndNoNewOne(t *testing.T) {
	ctx, base := t.Context(), &mapBase{values: map[string][]byte{}}
	budget := NewBudget(base, 64<<10)
	table := budget.NewTable("job", "op")
	err := table.Warm(ctx)
	var keys []string
	for commit := range 40 { // its copy is dropped several times
		for i := range 20 {
			keys = append(keys, string([]byte{'k', byte(commit), byte(i)}))
			err = errors.Join(err, table.Apply(ctx, []Item{{keys[len(keys)-1], make([]byte, 200)}}))
		}
		base.save(table.TakeChanges())
		err = errors.Join(err, budget.Committed(ctx))
	}
	values, failed := table.Get(ctx, keys...)
	if err = errors.Join(err, failed); err != nil || slices.ContainsFunc(values, func(v []byte) bool { return v == nil }) {
		t.Fatalf("a key is missing (%v)", err)
	}
	base.fetched = 0
	for _, key := range keys {
		_, _ = table.Get(ctx, key+"new")
	}
	if base.fetched > len(keys)/10 {
		t.Errorf("it asked the store for %d new keys of %d", base.fetched, len(keys))
	}
}

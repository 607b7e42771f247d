package replay

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server/internal/dashboard/pagetest"
)

// withJob has a job j that has summed n by k for the records with n > 1.
func withJob(t *testing.T, l limits) fixture {
	f := newFixture(t, l)
	f.Block(`{"k":"a","n":1}`, `{"k":"a","n":2}`, `{"k":"b","n":1}`, `{"k":"c","n":1}`, `{"k":"d","n":9}`, `{"k":"e","n":3}`)
	time.Sleep(time.Minute)
	_, job, err := query.Query{Stream: "s", Key: "k", Agg: "sum:n", Where: []string{"n > 1"}, Top: 9}.Compile("j", query.Options{})
	expect.NoError(t, err)
	expect.NoError(t, job.Drain(t.Context(), f.Store, dstream.DrainOptions{}))
	return f
}

func TestDiffCountsAllAndListsTheFirstOfEachKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		small := defaultLimits
		small.differences = 1
		f := withJob(t, small)
		r := pagetest.Ask[diffResult](f.Fixture, pagetest.Post("diff", "job=j&key=k&agg=sum:n&where=n+<+9&to=now"))
		expect.Equal(t, fmt.Sprint(r.Summary, r.Changed, r.Added, r.Removed, len(r.Rows)), "{1 2 3} 1 2 1 3")
		expect.Equal(t, r.Command[strings.Index(r.Command, "--job"):], "--job j --where 'n < 9' --without top --to now")

		f.Expect(pagetest.Post("diff", "job=j&slide=1s&key=k"), 400, "--slide needs a --window")
		f.Expect(pagetest.Post("diff", "job=j&events-from=-1h"), 400, "no --time-field")
		f.Expect(pagetest.Post("diff", "job=none"), 404, "no job")
	})
}

func TestDiffRefusesMoreRowsThanItMayKeep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		small := defaultLimits
		small.comparedBytes = 200
		withJob(t, small).Expect(pagetest.Post("diff", "job=j&key=k"), 413, "shorten the range")
	})
}

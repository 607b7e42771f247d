package weirsql_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/weirsql"
	"github.com/weir/weir/weirtest"
)

func TestJobKeepsItsPlanUntilItIsReset(t *testing.T) {
	const total = "SELECT sum(n) AS total FROM s"
	h, out := weirtest.New(t), &weirtest.Collector[[]byte]{}
	newJob := func(sql string, batch time.Duration) (*dstream.Job, error) {
		return weirsql.NewJob(t.Context(), h.Store(), "j", sql, out, weirsql.Options{Job: dstream.Options{Batch: batch}})
	}
	run := func(sql string, batch time.Duration) (replayed string) {
		job, err := newJob(sql, batch)
		check(t, err)
		h.Start(job)
		h.Advance(2 * time.Second)
		h.Stop()
		var rows bytes.Buffer
		check(t, job.Replay(t.Context(), h.Store(), &rows, dstream.ReplayOptions{Committed: true}))
		return rows.String()
	}
	h.Append("s", `{"n":1}`)
	run(total, 2*time.Second)
	h.Append("s", `{"n":0.5}`, `{"n":2}`) // the column stays a bigint
	run("", 0)
	replayed := run("select SUM(n) total\nfrom s;", 0)
	expect.Equal(t, replayed, string(bytes.Join(out.Rows(), []byte("\n")))+"\n")
	expect.Equal(t, bytes.Contains([]byte(replayed), []byte(`"total":3,"_diff":1`)), true)

	_, err := newJob("SELECT max(n) AS total FROM s", 0)
	expect.Error(t, err, dstream.ErrIncompatible, total, "Reset")
	record, err := backend.Of(h.Store()).Job(t.Context(), "j")
	check(t, err)
	_, err = query.Parse(record.Definition.Query)
	expect.Error(t, err, weir.ErrNewerFormat)

	check(t, checkpoint.Reset(t.Context(), h.Store(), "j", checkpoint.ResetOptions{}))
	expect.Equal(t, bytes.Contains([]byte(run("", 0)), []byte(`"total":3.5`)), true)
}

func TestBadJobs(t *testing.T) {
	h := weirtest.New(t)
	h.Append("events", `{"n":1}`)
	for sql, mention := range map[string]string{
		"SELECT n, n FROM events":       "twice",
		"SELECT n AS _diff FROM events": "_diff",
		"SELECT n + $1 FROM events":     "parameters",
		"SELECT 1; SELECT 2":            "one SELECT",
		"DROP TABLE events":             "one SELECT",
	} {
		_, err := weirsql.NewJob(t.Context(), h.Store(), "j", sql, nil, weirsql.Options{})
		expect.Error(t, err, weir.ErrInvalid, mention)
	}
	_, err := weirsql.NewJob(t.Context(), h.Store(), "view.j", "SELECT n FROM events", nil, weirsql.Options{})
	expect.Error(t, err, weir.ErrInvalid, "another name")
	_, err = weirsql.NewJob(t.Context(), h.Store(), "j", "SELECT n FROM evnets", nil, weirsql.Options{})
	expect.Error(t, err, weir.ErrNotFound, `"events"`)
	_, err = weirsql.NewJob(t.Context(), h.Store(), "j", "", nil, weirsql.Options{})
	expect.Error(t, err, weir.ErrNotFound)
}

func TestRowThatFailsInAJobIsADeadLetter(t *testing.T) {
	h, out := weirtest.New(t), &weirtest.Collector[[]byte]{}
	h.Append("s", `{"n":0}`, `{"n":2}`)
	job, err := weirsql.NewJob(t.Context(), h.Store(), "j", "SELECT 4 / n AS q FROM s", out, weirsql.Options{})
	check(t, err)
	h.Start(job)
	h.Advance(time.Second)
	expect.Equal(t, out.Rows(), [][]byte{[]byte(`{"q":2}`)})
	expect.Equal(t, len(h.Records("j.dead")), 1)
}

func TestJobOfAViewCanBeReplayed(t *testing.T) {
	r := newBids(t)
	r.do(quickView("v", "SELECT price FROM bid WHERE item = 'b'"))
	job, err := weirsql.NewJob(t.Context(), r.store, "view.v", "", nil, weirsql.Options{})
	check(t, err)
	var rows bytes.Buffer
	check(t, job.Replay(t.Context(), r.store, &rows, dstream.ReplayOptions{Committed: true}))
	expect.Equal(t, rows.String(), `{"price":5}`+"\n")
}

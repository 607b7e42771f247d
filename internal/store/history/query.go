package history

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

// maxPoints and maxCharted bound what one query may ask for.
const maxPoints, maxCharted = 1000, 100

// Query answers all of q but AskMembers.
func (h *History) Query(q backend.HistoryQuery) (answer backend.History) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if q.BatchesOf != "" {
		if j := h.jobs[q.BatchesOf]; j != nil {
			answer.Batches = convert(j.Batches, batch.report)
		}
		return answer
	}
	all := h.sortedJobs()
	answer = backend.History{Jobs: convert(all, (*job).describe), Sources: h.describeSources(), Problem: h.problem}
	if q.Points <= 0 || q.Step <= 0 {
		return answer
	}
	c := newChart(q)
	for _, i := range c.greatest(all, processing) {
		answer.Jobs[i].Processing = c.values(all[i], processing)
	}
	for _, i := range c.greatest(all, delay) {
		answer.Jobs[i].Delay = c.values(all[i], delay)
	}
	for _, i := range c.greatest(all, lag) {
		answer.Jobs[i].Lag = c.values(all[i], lag)
		c.fillWatched(answer.Jobs[i].Lag, all[i], h.watched.spans)
	}
	return answer
}

// Runs says how each job and receiver stands on this node.
func (h *History) Runs() backend.NodeRuns {
	h.mu.Lock()
	defer h.mu.Unlock()
	runs := backend.NodeRuns{Jobs: convert(h.sortedJobs(), (*job).run), Sources: h.describeSources()}
	for i, s := range runs.Sources {
		runs.Sources[i].Errors = latest(s.Errors, 1)
	}
	return runs
}

// Run is Runs for one job.
func (h *History) Run(name string) backend.JobRun {
	h.mu.Lock()
	defer h.mu.Unlock()
	if j := h.jobs[name]; j != nil {
		return j.run()
	}
	return backend.JobRun{Job: name}
}

func (h *History) sortedJobs() []*job {
	return slices.SortedFunc(maps.Values(h.jobs), func(a, b *job) int { return cmp.Compare(a.Name, b.Name) })
}

func (j *job) run() backend.JobRun {
	r := backend.JobRun{Job: j.Name, Running: j.Running, Killed: j.Killed, ActiveAt: j.ActiveAt, EndedAt: j.EndedAt}
	if j.Failing || j.Killed {
		r.Error = j.Errors.lastText()
	}
	return r
}

func (j *job) describe() backend.JobHistory {
	described := backend.JobHistory{
		JobRun: j.run(), Since: j.Since, Totals: j.Counts.totals(),
		Operators: convert(j.Operators, operator.described), Errors: slices.Clone(j.Errors),
	}
	if n := len(j.Batches); n > 0 {
		described.LastBatch = j.Batches[n-1].report()
	}
	return described
}

// A measure picks a value from a point, or NoValue.
type measure func(point) float32

func lag(p point) float32        { return p.Lag }
func processing(p point) float32 { return p.ifBatch(p.Processing) }
func delay(p point) float32      { return p.ifBatch(p.Delay) }

func (p point) ifBatch(value float32) float32 {
	if p.Processing == 0 {
		return backend.NoValue
	}
	return value
}

// A chart is the steps of a query, and the coarsest resolution that is as fine as those.
type chart struct {
	backend.HistoryQuery
	resolution int
}

func newChart(q backend.HistoryQuery) chart {
	q.Points, q.Charted = min(q.Points, maxPoints), min(max(q.Charted, 0), maxCharted)
	c := chart{HistoryQuery: q}
	for i, r := range resolutions {
		if r.step <= q.Step {
			c.resolution = i
		}
	}
	return c
}

func (c chart) points(j *job) series { return j.Series[c.resolution].from(c.Start + 1) }

// place returns the index of the step that has a time, which may lie outside the chart.
func (c chart) place(t int64) int64 { return clock.Ceil(t-c.Start, c.Step)/c.Step - 1 }

// greatest returns the places in all of the jobs to chart.
func (c chart) greatest(all []*job, m measure) (places []int) {
	peaks := make([]float32, len(all))
	for i, j := range all {
		if j.brief && c.resolution != coarsest {
			continue
		}
		places = append(places, i)
		for _, p := range c.points(j) {
			peaks[i] = max(peaks[i], m(p))
		}
	}
	slices.SortStableFunc(places, func(a, b int) int { return cmp.Compare(peaks[b], peaks[a]) })
	return places[:min(len(places), c.Charted)]
}

func (c chart) values(j *job, m measure) []float32 {
	values, last := slices.Repeat([]float32{backend.NoValue}, c.Points), int64(c.Points-1)
	for _, p := range c.points(j) {
		if c.place(p.End-resolutions[c.resolution].step+1) <= last {
			i := min(c.place(p.End), last)
			values[i] = max(values[i], m(p))
		}
	}
	return values
}

// fillWatched gives a lag of 0 to the steps in which the job existed, the node was watching, and nothing waited.
func (c chart) fillWatched(lags []float32, j *job, spans []span) {
	for _, s := range spans {
		if s.To < j.Since {
			continue
		}
		for i := max(c.place(max(s.From, j.Since)), 0); i <= min(c.place(s.To), int64(c.Points-1)); i++ {
			lags[i] = max(lags[i], 0)
		}
	}
}

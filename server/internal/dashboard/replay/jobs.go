package replay

import (
	"context"
	"net/http"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/sql/jobquery"
	"github.com/weir/weir/internal/sql/reader"
	"github.com/weir/weir/server/internal/dashboard/page"
)

// How a job was made.
const (
	fromFlags = "flags"
	fromSQL   = "sql"
	ofView    = "view"
	inGo      = "go"
)

func kindOf(record jobs.Record) string {
	switch stored := jobquery.Peek(record.Definition.Query); {
	case stored.View != "":
		return ofView
	case stored.Version > 0:
		return fromSQL
	case record.Definition.Query == "":
		return inGo
	}
	return fromFlags
}

type listedJob struct{ Name, Kind string }

func (s *service) jobs(_ http.ResponseWriter, r *http.Request) ([]listedJob, error) {
	info, err := s.Backend.Info(r.Context())
	listed := []listedJob{}
	for _, job := range info.Jobs {
		listed = append(listed, listedJob{job.Record.Name, kindOf(job.Record)})
	}
	return listed, err
}

type describedJob struct {
	listedJob
	Streams []string
	// Fields fill the form with the job's query. They are as it was written, so that one left alone has not changed.
	Fields map[string]string
	// Committed is nil until the job has committed a batch.
	Committed *period
	Zone      string
	// Obstacle, unless "", says why the page cannot compare it, and Command is what to run instead, if anything.
	Obstacle, Command string
}

func (s *service) job(_ http.ResponseWriter, r *http.Request) (*describedJob, error) {
	record, err := s.record(r.Context(), r.URL.Query().Get("job"))
	if err != nil {
		return nil, err
	}
	job := &describedJob{listedJob: listedJob{record.Name, kindOf(record)}, Streams: record.Definition.Streams, Fields: map[string]string{}}
	var q query.Query
	switch job.Kind {
	case inGo:
		job.Obstacle, job.Command = errGoCode.Error(), s.command("diff", "--job", record.Name)
	case fromFlags:
		if q, err = query.ToChange(record.Name, record.Definition.Query); err != nil {
			job.Obstacle = page.Message(err.Error())
		}
		for _, name := range query.FlagNames {
			job.Fields[name] = q.Flag(name)
		}
	default:
		job.Fields["sql"] = jobquery.Peek(record.Definition.Query).SQL
		job.Fields["batch"] = query.FormatDuration(clock.Duration(record.Definition.Interval))
		if _, err := s.comparer(); err != nil {
			job.Obstacle, job.Command = err.Error(), s.command("diff", "--job", record.Name, "--sql", "'SELECT …'")
		}
	}
	if job.Zone = q.Zone().String(); record.HasCommitted() {
		job.Committed = &period{First: momentOf(clock.Time(record.First), q.Zone()), Last: momentOf(clock.Time(record.Committed), q.Zone())}
	}
	return job, nil
}

func (s *service) record(ctx context.Context, name string) (jobs.Record, error) {
	if err := backend.CheckName("job", name); err != nil {
		return jobs.Record{}, err
	}
	if err := backend.CatchUp(ctx, s.Backend); err != nil {
		return jobs.Record{}, err
	}
	record, err := s.Backend.Job(ctx, name)
	if err == nil && record.Name == "" {
		err = backend.NoSuchJob(name)
	}
	return record, err
}

var (
	errGoCode = page.Invalid("this job is Go code, so a diff needs the changed code. Call dstream.Diff with both versions of the job. " +
		"Or build the change into a program that mounts weir's cli package, and run this command with that program in place of streamctl, " +
		"while the application runs the job")
	errNoSQL = page.Invalid("this server has no SQL. Set SQL in its options to weirsql.Connector(store, weirsql.Options{}), or use the command line")
)

func (s *service) comparer() (reader.Comparer, error) {
	if comparer, ok := s.SQL.(reader.Comparer); ok {
		return comparer, nil
	}
	return nil, errNoSQL
}

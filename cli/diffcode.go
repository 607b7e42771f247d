package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/diff"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/query"
)

// ofCode compares the lines that this program's code prints with those of the application
// that runs the job. The two need not share a type.
func (d *differ) ofCode(c *console, s store, code *dstream.Job) (how comparison, _ error) {
	if err := refuseFlags(d.cmd, "to a job that is Go code", append([]string{"csv", "without", "workers"}, queryFlagNames...)...); err != nil {
		return how, err
	}
	rows, err := engine.JobOf(code).Output(d.output)
	if err != nil {
		return how, err
	}
	how = comparison{out: c, heading: "old: the application that holds the store\nnew: this program\noutput: " + rows.Output + "\n"}
	changed := *engine.JobOf(code)
	changed.Memory = cmp.Or(d.memory, changed.Memory) // for the comparison, and not for the code's own replay
	how.Changed = &changed
	how.Old = func(ctx context.Context, _ backend.Backend, options engine.ReplayOptions) diff.Changes {
		options.Output = rows.Output
		return lineSide(rows.Stamped, func(w io.Writer) error { return d.replayRunning(ctx, s, dstream.ReplayOptions(options), w) }).Changes()
	}
	how.New = func(ctx context.Context, b backend.Backend, options engine.ReplayOptions) diff.Changes {
		options.Output = rows.Output
		return lineSide(rows.Stamped, func(w io.Writer) error { return engine.JobOf(code).Replay(ctx, b, w, options) }).Changes()
	}
	how.appendRow = func(dst []byte, sign int, row diff.Row) []byte {
		line, format := lineOf(row), query.Columns
		if d.json {
			if format = query.JSON; row.Batch == 0 && (!bytes.HasPrefix(line, []byte("{")) || !json.Valid(line)) {
				line = append(wire.AppendJSON([]byte(`{"row":`), string(line)), '}')
			}
		}
		if c.terminal {
			line = query.AppendText(nil, string(line))
		}
		return format.AppendSigned(dst, sign, line)
	}
	return how, nil
}

func (d *differ) replayRunning(ctx context.Context, s store, options dstream.ReplayOptions, w io.Writer) error {
	err := s.ReplayJob(ctx, replayRequest(d.job, options), w)
	// A replay of no output in particular, and no batch, tells a missing job from a missing output.
	if errors.Is(err, weir.ErrNotFound) && errors.Is(s.ReplayJob(ctx, backend.ReplayRequest{Job: d.job, To: clock.Time(0)}, io.Discard), weir.ErrNotFound) {
		return fault.New(fault.ErrNotFound, "there is no code to compare this program's with: job %q is not running in an application that holds the store; "+
			"start that application, or compare two versions of the job in one program with dstream.Diff", d.job)
	}
	return err
}

// stamp starts a row of dstream.Save. The batch's time follows, which is no part of its value.
const stamp = `{"time":"`

// lineSide takes each line of a replay for a row. One without a stamp has batch 0.
func lineSide(stamped bool, replay func(io.Writer) error) diff.Side {
	return func(add func(diff.Row) error) error {
		return replay(wire.EachLine(func(line []byte) error {
			if rest, found := bytes.CutPrefix(line, []byte(stamp)); found && stamped {
				text, value, found := bytes.Cut(rest, []byte(`",`))
				if batch, err := time.Parse(time.RFC3339Nano, string(text)); found && err == nil && batch.UnixMilli() > 0 {
					return add(diff.Row{Batch: batch.UnixMilli(), Value: value})
				}
			}
			return add(diff.Row{Value: line})
		}))
	}
}

func lineOf(row diff.Row) []byte {
	if row.Batch == 0 {
		return row.Value
	}
	return append([]byte(stamp+query.FormatTime(clock.Time(row.Batch))+`",`), row.Value...)
}

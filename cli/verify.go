package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/store/control"
	"github.com/weir/weir/internal/store/repair"
)

func (a *app) verifyCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "verify --dir D",
		Short: "Check every file, block and job of a store for damage",
		Long: `Read the whole store from the disk, and name the file of each fault with the
stream, offsets and batch, or the job, that it affects. The exit status is 3 if
there is damage. Gaps that a repair has left are listed, but are not damage.

It changes nothing, and works on a store that is running or that cannot be opened.`,
		Example: `  streamctl verify --dir data
  streamctl verify --addr http://127.0.0.1:8080 --json`,
		Args: atMostArgs(0),
		RunE: action(func(ctx context.Context, c *console, _ []string) error {
			f, err := a.verify(ctx, c)
			if err != nil {
				return err
			}
			err = writeReport(c, asJSON, describeFindings(f), newVerifyReport(f))
			if len(f.Faults) > 0 {
				return fault.New(fault.ErrCorrupt, "the store is damaged; with it closed, `streamctl repair --dry-run` says what a repair would lose")
			}
			return err
		}),
	}
	a.addStoreFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "write one JSON object")
	return cmd
}

func (a *app) verify(ctx context.Context, c *console) (f backend.Findings, err error) {
	ask := func(s store) (err error) {
		f, err = s.Verify(ctx)
		return err
	}
	if a.namesRemote() {
		err = a.withRemoteStore(ctx, c, ask)
		return f, err
	}
	dir, err := a.storeDir()
	if err != nil {
		return f, err
	}
	// A holder that is starting or stopping has the lock, but no socket.
	const timeout, tellAfter, pause = 10 * time.Second, 2 * time.Second, 50 * time.Millisecond
	for started, told := time.Now(), false; ; time.Sleep(pause) {
		f, err = repair.Verify(ctx, dir)
		if !errors.Is(err, fault.ErrLocked) || time.Since(started) > timeout {
			return f, err
		}
		switch holder, err := control.Connect(ctx, dir, c.logger()); {
		case err == nil:
			err = store{holder, true}.closeAfter(ask)
			return f, err
		case !errors.Is(err, control.ErrNoHolder):
			return f, err
		case errors.Is(err, fs.ErrPermission):
			return f, fault.New(fault.ErrLocked, "the store in %s is open in another user's process; run the command as that user, or use --addr (%w)", dir, err)
		case !told && time.Since(started) > tellAfter:
			c.tell("waiting for the process that holds the store to answer")
			told = true
		}
	}
}

func plural(count uint64, noun string) string {
	return fmt.Sprint(count, " ", english.PluralWord(int(min(count, 2)), noun, ""))
}

func describeFindings(f backend.Findings) string {
	var text strings.Builder
	text.WriteString(describeFaults(f))
	for _, gap := range f.Gaps {
		fmt.Fprintf(&text, "known gap: %s\n", escape(describePlace(gap)))
	}
	verdict := "no damage"
	if count := f.Count(); count > 0 {
		verdict = plural(count, "fault")
	}
	if f.GapCount > 0 {
		verdict += ", " + plural(f.GapCount, "known gap")
	}
	fmt.Fprintf(&text, "%s; %s in %s are sound, of %s and %s\n", verdict,
		plural(f.Records, "record"), plural(f.Blocks, "block"), plural(uint64(f.Streams), "stream"), plural(uint64(f.Jobs), "job"))
	return text.String()
}

func describeFaults(f backend.Findings) string {
	var text strings.Builder
	for _, at := range f.Faults {
		subject := ""
		if at.Stream != "" {
			subject = describePlace(at.Place) + ": "
		} else if at.Job != "" {
			subject = "job " + at.Job + ": "
		}
		fmt.Fprintf(&text, "damaged: %s\n", escape(at.File+": "+subject+at.Problem))
	}
	if more := f.Count() - uint64(len(f.Faults)); more > 0 {
		fmt.Fprintf(&text, "and %d more\n", more)
	}
	return text.String()
}

func describePlace(p backend.Place) string {
	text := "stream " + p.Stream
	if p.Time != 0 {
		return fmt.Sprintf("%s, offsets %d to %d, batch %s", text, p.Offset, p.Offset+p.Records-1, formatTime(p.Time))
	} else if p.Records > 0 {
		text += ", " + plural(p.Records, "record")
	}
	return text
}

type verifyReport struct {
	Damaged    bool          `json:"damaged"`
	Streams    int           `json:"streams"`
	Jobs       int           `json:"jobs"`
	Blocks     uint64        `json:"blocks"`
	Records    uint64        `json:"records"`
	FaultCount uint64        `json:"fault_count"`
	GapCount   uint64        `json:"gap_count"`
	Faults     []faultReport `json:"faults"`
	Gaps       []placeReport `json:"gaps"`
}

type faultReport struct {
	File string `json:"file"`
	placeReport
	Job     string         `json:"job,omitempty"`
	Problem string         `json:"problem"`
	Remedy  backend.Remedy `json:"remedy"`
}

type placeReport struct {
	Stream  string  `json:"stream,omitempty"`
	Offset  *uint64 `json:"offset,omitempty"`
	Records uint64  `json:"records,omitempty"`
	Batch   string  `json:"batch,omitempty"`
}

func newVerifyReport(f backend.Findings) verifyReport {
	place := func(p backend.Place) placeReport {
		r := placeReport{Stream: p.Stream, Records: p.Records}
		if p.Time != 0 {
			r.Offset, r.Batch = &p.Offset, formatTime(p.Time)
		}
		return r
	}
	r := verifyReport{
		Damaged: len(f.Faults) > 0, Streams: f.Streams, Jobs: f.Jobs, Blocks: f.Blocks, Records: f.Records,
		FaultCount: f.Count(), GapCount: f.GapCount, Faults: []faultReport{}, Gaps: []placeReport{},
	}
	for _, at := range f.Faults {
		r.Faults = append(r.Faults, faultReport{File: at.File, placeReport: place(at.Place), Job: at.Job, Problem: at.Problem, Remedy: at.Remedy})
	}
	for _, gap := range f.Gaps {
		r.Gaps = append(r.Gaps, place(gap))
	}
	return r
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/format"
)

// An eraser is the erase command.
type eraser struct {
	request backend.EraseRequest
	consent consentFlags
	json    bool
}

// An eraseReport is what erase writes with --json.
type eraseReport struct {
	erasureReport
	DryRun bool     `json:"dry_run"`
	Away   []string `json:"members_away"`
	Jobs   []string `json:"jobs"`
}

func (a *app) eraseCommand() *cobra.Command {
	e := &eraser{}
	cmd := &cobra.Command{
		Use:   "erase --dir D --stream S (--key K | --offsets RANGES)",
		Short: "Erase records, by key or by offset, from every file of the store",
		Long: `Erase the records with a key, or at some offsets, or those that have both. Once it
has succeeded, their data, keys and headers are in no file of the store, logs
included. A member of a cluster that is away erases them before it serves again.
Other records keep their offsets and batches.

It does not reach the state and outputs of jobs, exports or backups. It deletes
what repairs have set aside in lost+found.

If it fails or is interrupted, run it again: that finishes the work, even if no
record matches any more. stream erasures lists what was done.`,
		Example: `  streamctl erase --dir data --stream orders --key customer-17 --dry-run
  streamctl erase --dir data --stream orders --key-base64 /wA= --yes
  streamctl erase --dir data --stream logs --offsets 7,120-135`,
		Args: atMostArgs(0),
		RunE: action(func(ctx context.Context, c *console, _ []string) error {
			if e.request.Key == nil && len(e.request.Offsets) == 0 {
				return usageError("say what to erase, with --key, --key-base64 or --offsets")
			}
			err := a.withStore(ctx, c, existing, func(s store) error { return e.run(ctx, c, s) })
			if interrupted(ctx, err) { // status 0 would tell a script that the records are gone
				return errors.New("interrupted, so the records may still be in the store's files; run the same command again")
			}
			return err
		}),
	}
	a.addStoreFlags(cmd)
	a.addStreamFlag(cmd, &e.request.Stream)
	addKeyFlags(cmd, "key", &e.request.Key)
	cmd.Flags().Func("offsets", "only the records in these `ranges`, such as 7,10-20,100- (repeatable)", e.addOffsets)
	cmd.Flags().BoolVar(&e.json, "json", false, "write one JSON object")
	e.consent.addTo(cmd)
	return cmd
}

func (e *eraser) addOffsets(text string) error {
	for part := range strings.SplitSeq(text, ",") {
		offsets, err := parseOffsets(part)
		if err != nil {
			return err
		}
		e.request.Offsets = append(e.request.Offsets, offsets)
	}
	return nil
}

func (e *eraser) run(ctx context.Context, c *console, s store) error {
	ch, err := s.prepareChange(ctx, c, format.V2, backend.Settling{})
	if err != nil {
		return err
	}
	if e.request.Stream, err = s.chooseStream(ctx, e.request.Stream); err != nil {
		return err
	}
	if err := e.boundOffsets(ch.Info); err != nil {
		return err
	}
	plan, err := e.plan(ctx, s, ch)
	if err != nil {
		return err
	}
	warnOfReach(c, plan)
	if e.consent.dryRun && e.json {
		return writeJSONLines(c, plan)
	}
	what := "erase " + plan.what()
	if plan.Records == 0 {
		what += ", as none matches, but finish any erasure that was interrupted"
	}
	return e.consent.do(ctx, c, ch.describe(what), func() error { return e.erase(ctx, c, s, plan) })
}

// boundOffsets keeps the ranges from covering records that come while the user is asked.
func (e *eraser) boundOffsets(info backend.Info) error {
	stream, err := findStream(info, e.request.Stream)
	if err != nil {
		return err
	}
	for i, offsets := range e.request.Offsets {
		if offsets.Start >= max(stream.Next, 1) { // 0- is right for an empty one too
			return usageError("stream %q has no offset %d yet: its next record gets %d; `streamctl replay --json` shows offsets", stream.Name, offsets.Start, stream.Next)
		}
		e.request.Offsets[i].End = min(offsets.End, stream.Next)
	}
	return nil
}

func (e *eraser) plan(ctx context.Context, s store, ch change) (eraseReport, error) {
	preview := e.request
	preview.DryRun = true
	found, _, err := backend.Erase(ctx, s, preview)
	plan := eraseReport{erasureReport: describeErasure(found), DryRun: true, Away: []string{}, Jobs: []string{}}
	for _, m := range ch.members {
		if !m.Reachable {
			plan.Away = append(plan.Away, m.Addr)
		}
	}
	for _, job := range ch.Jobs {
		if job.Record.Definition.Reads(e.request.Stream) {
			plan.Jobs = append(plan.Jobs, job.Record.Name)
		}
	}
	return plan, err
}

func (e *eraser) erase(ctx context.Context, c *console, s store, plan eraseReport) error {
	erased, away, err := backend.Erase(ctx, s, e.request)
	if err != nil {
		return fmt.Errorf("%w; running the same command again finishes the erasure", err)
	}
	done := eraseReport{erasureReport: describeErasure(erased), Away: append([]string{}, away...), Jobs: plan.Jobs}
	text := "erased " + done.what()
	if len(away) > 0 {
		text += ", but not yet on " + escape(listOf("member", away))
	}
	return writeReport(c, e.json, text+"\n", done)
}

// what leaves out the key, which should not outlive its records in somebody's log.
func (r eraseReport) what() string {
	switch r.Records {
	case 0:
		return "no records from stream " + r.Stream
	case 1:
		return fmt.Sprintf("1 record (offset %s) from stream %s", r.within, r.Stream)
	}
	return fmt.Sprintf("%d records (within offsets %s) from stream %s", r.Records, r.within, r.Stream)
}

func warnOfReach(c *console, plan eraseReport) {
	readers := "no job reads this stream now"
	if len(plan.Jobs) > 0 {
		readers = "this stream is read by " + listOf("job", plan.Jobs)
	}
	c.warn("an erasure does not reach the state and outputs of jobs, exports or backups; %s", readers)
	for _, member := range plan.Away {
		c.warn("the member at %s is away; its disk keeps the records until it is back, when it erases them before it serves", member)
	}
}

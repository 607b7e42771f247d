package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/store/repair"
	"github.com/weir/weir/raftrepl"
)

func (a *app) repairCommand() *cobra.Command {
	var consent consentFlags
	cmd := &cobra.Command{
		Use:   "repair --dir D",
		Short: "Make a damaged store usable again, and say what that loses",
		Long: `Rebuild a damaged store from all that is readable. The store must be closed, and
the disk needs room for a second copy: what is replaced stays in lost+found/.

Lost records leave a gap, which replay and jobs report and --skip-gaps passes.
A job whose state is damaged is reset. A stopped member of a cluster loses
nothing: it is refilled from another member, which must be running.`,
		Example: `  streamctl repair --dir data --dry-run
  streamctl repair --dir data --yes
  streamctl repair --dir n2 --tls-dir tls`,
		Args: atMostArgs(0),
		RunE: action(func(ctx context.Context, c *console, _ []string) error {
			dir, dirErr := a.storeDir()
			config, err := a.credentials.tls()
			if err = cmp.Or(dirErr, err); err != nil {
				return err
			}
			refiller, _ := raftrepl.New(raftrepl.Options{TLS: config}).(repair.Refiller)
			r, err := repair.Plan(ctx, dir, refiller)
			if err != nil {
				return err
			}
			return errors.Join(runRepair(ctx, c, r, consent), r.Close())
		}),
	}
	a.addDirFlag(cmd)
	cmd.Flags().StringVar(&a.credentials.tlsDir, "tls-dir", "", "in a cluster with TLS, the `directory` with this node's certificates")
	consent.addTo(cmd)
	return cmd
}

func runRepair(ctx context.Context, c *console, r *repair.Repair, consent consentFlags) error {
	if len(r.Findings.Faults) == 0 {
		_, err := fmt.Fprintln(c, "no damage; nothing was changed")
		return err
	}
	_, err := io.WriteString(c, describeFaults(r.Findings))
	if err = cmp.Or(err, r.Check()); err != nil {
		return err
	}
	return consent.do(ctx, c, describeRepair(r), func() error {
		kept, err := r.Run(ctx)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(c, "repaired%s; what was replaced is in %s, which you can remove\n", describeLosses(r), escape(kept))
		return err
	})
}

func describeRepair(r *repair.Repair) string {
	switch {
	case r.Resumed:
		return "finish the repair that was cut short"
	case len(r.Donors) > 0:
		return "refill this member from " + escape(strings.Join(r.Donors, " or ")) + describeLosses(r)
	}
	return "rebuild the store" + describeLosses(r)
}

func describeLosses(r *repair.Repair) string {
	if r.Resumed {
		return ""
	}
	var (
		f      = r.Findings
		losses []string
		more   string
	)
	for _, at := range f.Faults {
		switch {
		case at.Remedy == backend.LeaveGap && at.Records == 0:
			more = " and an unknown number from the write-ahead log"
		case at.Remedy == backend.ResetJob:
			losses = append(losses, fmt.Sprintf("the progress and state of job %q, which is reset", at.Job))
		case at.Remedy == backend.Unsave:
			losses = append(losses, fmt.Sprintf("the savepoints of job %q up to the damaged one", at.Job))
		case at.Remedy == backend.RemoveJob && at.Job != "":
			losses = append(losses, fmt.Sprintf("job %q", at.Job))
		case at.Remedy == backend.RemoveJob:
			losses = append(losses, "each job whose record is unreadable")
		}
	}
	if gaps := f.Remedies[backend.LeaveGap]; gaps > 0 {
		losses = append([]string{plural(f.LostRecords, "record") + more + " in " + plural(gaps, "gap")}, losses...)
	}
	if len(losses) == 0 || len(r.Donors) > 0 {
		return ", losing nothing"
	}
	return ", losing " + strings.Join(losses, ", and ")
}

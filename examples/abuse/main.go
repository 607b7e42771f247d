// Abuse flags accounts with too many failed logins, and backtests a stricter
// rule on the same history. It is streamctl with its own jobs built in, and a
// command that makes up logins:
//
//	export WEIR_DIR=/tmp/abuse
//	go run ./examples/abuse simulate
//	go run ./examples/abuse backtest --threshold 3
//	go run ./examples/abuse ctl job state abuse
//	go run ./examples/abuse ctl replay --job abuse
package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/cli"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/receiver"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := command().ExecuteContext(ctx)
	stop()
	os.Exit(cli.ExitCode(err))
}

func command() *cobra.Command {
	var (
		dir       string
		threshold int
	)
	simulateCommand := &cobra.Command{
		Use: "simulate", Short: "Store made-up logins, run the rule in force, and show its alerts", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return simulate(c.Context(), dir, c.OutOrStdout()) },
	}
	backtestCommand := &cobra.Command{
		Use: "backtest", Short: "Show the alerts that another threshold would have raised", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return backtest(c.Context(), dir, threshold, c.OutOrStdout())
		},
	}
	backtestCommand.Flags().IntVar(&threshold, "threshold", 3, "failed logins in a row that raise an alert")
	for _, c := range []*cobra.Command{simulateCommand, backtestCommand} {
		c.Flags().StringVar(&dir, "dir", cmp.Or(os.Getenv("WEIR_DIR"), "weir-data"), "the store's directory")
	}
	ctl := cli.Command(cli.Options{Jobs: []*dstream.Job{abuseJob(thresholdInForce)}})
	ctl.Use = "ctl"

	root := &cobra.Command{Use: "abuse", SilenceUsage: true}
	root.AddCommand(simulateCommand, backtestCommand, ctl)
	return root
}

func simulate(ctx context.Context, dir string, out io.Writer) error {
	store, err := weir.Open(dir, weir.Options{})
	if err != nil {
		return err
	}
	defer store.Close()
	ingest := receiver.Start(ctx, store, "logins", receiver.Options{}, traffic{})
	err = abuseJob(thresholdInForce).Drain(ctx, store, dstream.DrainOptions{After: ingest.Done()})
	ingest.Stop()
	if err := errors.Join(err, ingest.Wait()); err != nil {
		return err
	}
	for record, err := range store.Read(ctx, "alerts", weir.ReadOptions{}) {
		if err == nil {
			_, err = io.WriteString(out, string(record.Data)+"\n")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// backtest changes nothing: the job's state and the alerts stream stay as they are.
func backtest(ctx context.Context, dir string, threshold int, out io.Writer) error {
	if threshold < 1 {
		return errors.New("--threshold must be at least 1")
	}
	store, err := weir.Open(dir, weir.Options{MustExist: true})
	if err != nil {
		return err
	}
	defer store.Close()
	return abuseJob(threshold).Replay(ctx, store, out, dstream.ReplayOptions{})
}

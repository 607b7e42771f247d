package cli

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/sink"
)

// outFlags say where run writes its rows.
type outFlags struct {
	out     string
	rolling rollingFlags
	webhook webhookFlags
}

func (f *outFlags) addOutFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.out, "out", "", "write each row to this `destination`: exactly once to a directory of JSON Lines files or kafka://BROKERS/TOPIC, "+
		"or at least once, with an Idempotency-Key, to an http:// or https:// URL")
	f.rolling.addTo(cmd)
	f.webhook.addTo(cmd)
}

// refuseOut is for a job that has its own sinks.
func (r *runner) refuseOut() error {
	return refuseFlags(r.cmd, "to a job that is Go code", slices.Concat([]string{"out"}, rollingFlagNames, webhookFlagNames)...)
}

// hasScheme includes a mistyped URL, which should not become a directory.
func (f *outFlags) hasScheme(scheme string) bool {
	return strings.HasPrefix(strings.ToLower(f.out), scheme+":")
}

func (f *outFlags) toKafka() bool     { return f.hasScheme("kafka") }
func (f *outFlags) toWebhook() bool   { return f.hasScheme("http") || f.hasScheme("https") }
func (f *outFlags) toDirectory() bool { return f.out != "" && !f.toKafka() && !f.toWebhook() }

// checkOut refuses, before a store is opened, what a sink would retry for ever.
func (r *runner) checkOut() error {
	var notRolling, notWebhook error
	if !r.toDirectory() {
		notRolling = refuseFlags(r.cmd, "unless --out is a directory", rollingFlagNames...)
	}
	if !r.toWebhook() {
		notWebhook = refuseFlags(r.cmd, "unless --out is an http:// or https:// URL", webhookFlagNames...)
	}
	if err := cmp.Or(notRolling, notWebhook); err != nil {
		return err
	}
	if r.toKafka() || r.toWebhook() {
		// Whether a job without a query forwards is known only from the store. A forwarder takes any parameter.
		done, err := r.openOut(query.Query{Forward: r.mayForward()}, &query.Options{})
		if err != nil {
			return err
		}
		return done()
	}
	if info, err := os.Stat(r.out); err == nil && !info.IsDir() || errors.Is(err, syscall.ENOTDIR) {
		return usageError("--out %s is not a directory; name one, or a new one", r.out)
	}
	return nil
}

// mayForward is true unless the flags give a query, or an output other than Kafka.
func (r *runner) mayForward() bool {
	return r.toKafka() && r.sql == "" && firstGiven(r.cmd, queryFlagNames[1:]...) == ""
}

// openOut gives o the sink that --out names. Closing it cannot lose rows: all is
// committed, or will be sent again. It fails if some stay in files in progress.
func (r *runner) openOut(q query.Query, o *query.Options) (done func() error, err error) {
	done = func() error { return nil }
	switch {
	case r.toWebhook():
		o.Sink, err = r.webhook.open(r.out)
	case r.toDirectory() && firstGiven(r.cmd, rollingFlagNames...) != "":
		out := sink.RollingFiles(r.out, r.rolling.RollingOptions)
		o.Sink, done = out, out.Close
	case r.toDirectory():
		o.Sink = sink.Files(r.out)
	case q.Forward:
		out, err := r.kafka.Forwarder(r.out)
		o.Forward = out
		return func() error { _ = out.Close(); return nil }, err
	default:
		out, err := r.kafka.Sink(r.out)
		o.Sink = out
		return func() error { _ = out.Close(); return nil }, err
	}
	return done, err
}

package cli

import (
	"errors"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/sink"
)

// outFlags say where run writes its rows.
type outFlags struct{ out string }

func (f *outFlags) addOutFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.out, "out", "", "write each row exactly once, to this `destination`: a directory of JSON Lines files, or kafka://BROKERS/TOPIC")
}

// refuseOut is for a job that has its own sinks.
func (r *runner) refuseOut() error { return refuseFlags(r.cmd, "to a job that is Go code", "out") }

// toKafka includes a mistyped URL, which should not become a directory.
func (r *runner) toKafka() bool { return strings.HasPrefix(strings.ToLower(r.out), "kafka:") }

// checkOut refuses, before a store is opened, what a sink would retry for ever.
func (r *runner) checkOut() error {
	if r.toKafka() {
		// Whether a job without a query forwards is known only from the store. A forwarder takes any parameter.
		done, err := r.openOut(query.Query{Forward: r.mayForward()}, &query.Options{})
		if err == nil {
			done()
		}
		return err
	}
	if info, err := os.Stat(r.out); err == nil && !info.IsDir() || errors.Is(err, syscall.ENOTDIR) {
		return usageError("--out %s is not a directory; name one, or a new one", r.out)
	}
	return nil
}

// mayForward is true unless the flags give a query, or an output other than Kafka.
func (r *runner) mayForward() bool {
	return r.toKafka() && firstGiven(r.cmd, queryFlagNames[1:]...) == ""
}

// openOut gives o the sink that --out names. Closing it cannot lose rows: all is
// committed, or will be sent again.
func (r *runner) openOut(q query.Query, o *query.Options) (done func(), _ error) {
	switch {
	case !r.toKafka():
		o.Sink = sink.Files(r.out)
		return func() {}, nil
	case q.Forward:
		out, err := r.kafka.Forwarder(r.out)
		o.Forward = out
		return func() { _ = out.Close() }, err
	}
	out, err := r.kafka.Sink(r.out)
	o.Sink = out
	return func() { _ = out.Close() }, err
}

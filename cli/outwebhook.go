package cli

import (
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
)

// webhookFlags shape the requests to an --out that is a URL. No flag holds a
// header, since other users of the host can read the command line.
type webhookFlags struct {
	options     sink.WebhookOptions
	headersFile string
}

var webhookFlagNames = []string{"out-headers", "out-rows", "out-timeout"}

func (f *webhookFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.headersFile, "out-headers", "",
		"send the headers in this `file`, as lines of Name: value, to the URL of --out (default: the bearer token in $WEIR_OUT_TOKEN)")
	cmd.Flags().Var(countValue(&f.options.RowsPerRequest), "out-rows", "send up to N rows in a request to the URL of --out, as JSON Lines with a key for each")
	cmd.Flags().Var(durationValue(&f.options.Timeout), "out-timeout", "try a request to the URL of --out again after this long without an answer (default 30s)")
}

func (f *webhookFlags) open(url string) (_ dstream.Sink[[]byte], err error) {
	if f.options.Header == nil { // the file may be a pipe, which gives its lines once
		if f.options.Header, err = f.readHeader(); err != nil {
			return nil, err
		}
	}
	out, err := sink.Webhook(url, f.options)
	if err != nil {
		return nil, usageError("--out: %v", err)
	}
	return out, nil
}

func (f *webhookFlags) readHeader() (http.Header, error) {
	header := http.Header{}
	if f.headersFile != "" {
		data, err := os.ReadFile(f.headersFile)
		if err != nil {
			return nil, usageError("cannot read --out-headers: %v", err)
		}
		for i, line := range strings.Split(string(data), "\n") {
			if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
				continue
			}
			name, value, found := strings.Cut(line, ":")
			if !found {
				return nil, usageError("line %d of --out-headers has no colon; write it as Name: value", i+1)
			}
			header.Add(name, strings.TrimSpace(value))
		}
	}
	if token := strings.TrimSpace(os.Getenv("WEIR_OUT_TOKEN")); token != "" && header.Get("Authorization") == "" {
		header.Set("Authorization", "Bearer "+token)
	}
	return header, nil
}

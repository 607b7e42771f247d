package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/certs"
	"github.com/weir/weir/internal/control"
	"github.com/weir/weir/internal/loopback"
)

// addStoreFlags is for a command that also works on a store elsewhere.
func (a *app) addStoreFlags(cmd *cobra.Command) {
	a.addDirFlag(cmd)
	cmd.Flags().StringVar(&a.addr, "addr", "", "instead of --dir, the `URL` of a store that is served with --http")
	a.credentials.addTo(cmd)
}

func (a *app) namesRemote() bool { return a.addr != "" || a.credentials != credentialFlags{} }

func (a *app) withRemoteStore(ctx context.Context, c *console, use func(store) error) error {
	remote, err := a.remote()
	if err != nil {
		return err
	}
	backend, err := control.Dial(ctx, remote, c.logger())
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("cannot trust %s: %w; check the host, and name the directory with its %s in --tls-dir", a.addr, untrusted.Err, certs.AuthorityFile)
	} else if errors.Is(err, control.ErrNoHolder) {
		return fmt.Errorf("cannot reach %s: %w; check that `streamctl serve --http` runs there", a.addr, err)
	} else if err != nil {
		return err
	}
	return store{backend, true}.closeAfter(use)
}

func (a *app) remote() (r control.Remote, err error) {
	if a.addr == "" {
		return r, usageError("--tls-dir and --token-file do not apply to a local store; leave them out, or add --addr")
	} else if a.dir != "" {
		return r, usageError("name the store with --dir or with --addr, not both")
	}
	r.URL, err = url.Parse(a.addr)
	if err != nil || r.URL.Scheme != "http" && r.URL.Scheme != "https" || r.URL.Host == "" || r.URL.User != nil || r.URL.RawQuery+r.URL.Fragment != "" {
		return r, usageError("--addr must be a URL such as http://127.0.0.1:8080 or https://db1:8443")
	}
	if r.URL.Scheme == "http" && !loopback.Is(r.URL.Host) {
		return r, usageError("%s is not a loopback address, so --addr needs https", r.URL.Host)
	}
	if dir := a.credentials.tlsDir; dir != "" {
		if r.URL.Scheme == "http" {
			return r, usageError("--tls-dir needs an https URL in --addr")
		}
		if r.TLS, err = certs.LoadClient(dir); err != nil {
			return r, usageError("--tls-dir lacks the authority's certificate: %v", err)
		}
	}
	r.Token, err = a.credentials.token()
	return r, err
}

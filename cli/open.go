package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/cli/internal/certs"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/loopback"
	"github.com/weir/weir/internal/store/control"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/node"
)

// openOptions say how a command opens a store that no other process holds.
type openOptions = node.Options

var existing = openOptions{MustExist: true}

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
	b, err := control.Dial(ctx, remote, c.logger())
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("cannot trust %s: %w; check the host, and name the directory with its %s in --tls-dir", a.addr, untrusted.Err, certs.AuthorityFile)
	} else if errors.Is(err, control.ErrNoHolder) {
		return fmt.Errorf("cannot reach %s: %w; check that `streamctl serve --http` runs there", a.addr, err)
	} else if err != nil {
		return err
	}
	return store{b, true}.closeAfter(use)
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

func (a *app) addDirFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.dir, "dir", "", "the store's `directory` (default: $WEIR_DIR)")
	_ = cmd.MarkFlagDirname("dir") // fails only for an unknown flag
}

func (a *app) storeDir() (string, error) {
	dir := cmp.Or(a.dir, os.Getenv("WEIR_DIR"))
	if dir == "" {
		return "", usageError("name the store's directory with --dir, or set WEIR_DIR")
	}
	return dir, nil
}

// withStore lends use the store that the user named.
func (a *app) withStore(ctx context.Context, c *console, options openOptions, use func(store) error) error {
	if a.namesRemote() {
		return a.withRemoteStore(ctx, c, use)
	}
	dir, err := a.storeDir()
	if err != nil {
		return err
	}
	options.Logger = c.logger()
	b, remote, err := control.Attach(ctx, dir, options)
	if err != nil {
		return err
	}
	return store{b, remote}.closeAfter(use)
}

// withRunningNode never opens the store, which would keep its node from starting.
func (a *app) withRunningNode(ctx context.Context, c *console, use func(store) error) error {
	if a.namesRemote() {
		return a.withRemoteStore(ctx, c, use)
	}
	dir, err := a.storeDir()
	if err != nil {
		return err
	}
	b, err := control.Connect(ctx, dir, c.logger())
	if errors.Is(err, control.ErrNoHolder) {
		return fmt.Errorf("the node in %s is not running; start it with `streamctl serve --dir %[1]s --raft ADDR`, or ask another node", dir)
	} else if err != nil {
		return err
	}
	return store{b, true}.closeAfter(use)
}

// checkStoppedMember keeps a question, or a dry run, from promising what would fail.
func checkStoppedMember(ctx context.Context, c *console, dir string) error {
	b, remote, err := control.Attach(ctx, dir, openOptions{MustExist: true, Logger: c.logger()})
	if err != nil {
		return err
	}
	return store{b, remote}.closeAfter(func(s store) error {
		if remote {
			return fault.New(weir.ErrLocked, "the node in %s is running; stop it first", dir)
		}
		if _, err := s.Cluster(ctx, backend.ClusterRequest{}); errors.Is(err, weir.ErrInvalid) {
			return err
		}
		return nil
	})
}

// checkUnused foresees whether the store would refuse to remove a stream.
func checkUnused(info backend.Info, stream backend.Stream) error {
	for _, source := range info.Sources {
		if err := source.CheckRemoval(stream.Name); err != nil {
			return err
		}
	}
	var all []jobs.Record
	for _, job := range info.Jobs {
		all = append(all, job.Record)
	}
	return fsm.CheckUnused(all, stream)
}

// withScratchStore lends use an empty store, and removes it.
func (a *app) withScratchStore(options openOptions, use func(store) error) error {
	dir, err := os.MkdirTemp("", "streamctl-query-")
	if err != nil {
		return fmt.Errorf("make a temporary store: %w; set TMPDIR to a writable directory", err)
	}
	a.scratch.Store(&dir)
	defer a.removeScratch()
	n, err := node.Open(dir, options)
	if err != nil {
		return err
	}
	return store{Backend: n}.closeAfter(use)
}

func (a *app) removeScratch() {
	for _, dir := range []*string{a.scratch.Load(), a.staged.Load()} {
		if dir != nil {
			_ = os.RemoveAll(*dir) // the system clears its temporary files in the end
		}
	}
}

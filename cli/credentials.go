package cli

import (
	"crypto/tls"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cli/internal/certs"
)

const certsHint = "`streamctl cluster certs --out DIR HOST...` makes them"

// credentialFlags name what proves a node or a client to others.
type credentialFlags struct{ tlsDir, tokenFile string }

func (f *credentialFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.tlsDir, "tls-dir", "", "use TLS, with the certificates in this `directory` (see cluster certs)")
	cmd.Flags().StringVar(&f.tokenFile, "token-file", "", "the `file` with the server's token (default: the token in $WEIR_TOKEN)")
	_ = cmd.MarkFlagDirname("tls-dir") // fails only for an unknown flag
}

// tls returns nil if there is no --tls-dir.
func (f *credentialFlags) tls() (*tls.Config, error) {
	if f.tlsDir == "" {
		return nil, nil
	}
	config, err := certs.Load(f.tlsDir)
	if err != nil {
		return nil, usageError("--tls-dir lacks usable certificates: %v; %s", err, certsHint)
	}
	return config, nil
}

// token returns "" if there is none.
func (f *credentialFlags) token() (string, error) {
	if f.tokenFile != "" {
		return loadToken("token-file", f.tokenFile)
	}
	if token := os.Getenv("WEIR_TOKEN"); token != "" {
		return checkToken("WEIR_TOKEN", token)
	}
	return "", nil
}

func loadToken(flag, path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", usageError("cannot read --%s: %v", flag, err)
	}
	return checkToken(path, string(data))
}

func checkToken(origin, token string) (string, error) {
	const shortest, longest = 16, 4096
	token = strings.TrimSpace(token)
	if len(token) < shortest || len(token) > longest || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", usageError("%s must hold one token of %d to %d ASCII characters with no spaces; `streamctl cluster certs` makes one",
			origin, shortest, longest)
	}
	return token, nil
}

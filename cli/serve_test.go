//go:build unix

package cli_test

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/cli/internal/certs"
)

// A servedNode is streamctl serve or run, with HTTP on a free port.
type servedNode struct {
	*process
	dir, url, log string
	client        *http.Client
}

func startNode(t *testing.T, command, dir string, flags ...string) *servedNode {
	t.Helper()
	return startNodeOf(t, "streamctl", command, dir, flags...)
}

func startNodeOf(t *testing.T, program, command, dir string, flags ...string) *servedNode {
	t.Helper()
	n := startLogged(t, newProgram(t, program, append([]string{command, "--dir", dir, "--http", "127.0.0.1:0", "--block-interval", "10ms"}, flags...)...))
	n.dir, n.client = dir, &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	n.url = n.awaitLog(t, `listening on (https?://\S+)\n`)[1]
	return n
}

// startLogged starts any command so that awaitLog can read its stderr.
func startLogged(t *testing.T, p *process) *servedNode {
	t.Helper()
	n := &servedNode{process: p, log: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(n.log)
	check(t, err)
	defer log.Close()
	n.Stderr = log
	check(t, n.Start())
	t.Cleanup(func() {
		if text, _ := os.ReadFile(n.log); t.Failed() {
			t.Logf("%v said:\n%s", n.Args, text)
		}
	})
	return n
}

func (n *servedNode) awaitLog(t *testing.T, pattern string) (match []string) {
	t.Helper()
	eventually(t, pattern, func() bool {
		text, err := os.ReadFile(n.log)
		check(t, err)
		match = regexp.MustCompile(pattern).FindStringSubmatch(string(text))
		return match != nil
	})
	return match
}

func (n *servedNode) stop(t *testing.T) {
	t.Helper()
	check(t, n.Process.Signal(syscall.SIGTERM))
	n.mustSucceed(t)
}

func (n *servedNode) call(t *testing.T, method, path, body string, headers ...string) (status int, answer string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, n.url+path, strings.NewReader(body))
	check(t, err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := n.client.Do(request)
	check(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(data)
}

func (n *servedNode) post(t *testing.T, want int, body string, headers ...string) string {
	t.Helper()
	status, answer := n.call(t, http.MethodPost, "/v1/streams/s", body, headers...)
	if status != want {
		t.Fatalf("posting %q gave %d %s, want %d", body, status, answer, want)
	}
	return answer
}

func (n *servedNode) awaitHealth(t *testing.T, want int) {
	t.Helper()
	eventually(t, "/healthz answer "+http.StatusText(want), func() bool {
		status, _ := n.call(t, http.MethodGet, "/healthz", "")
		return status == want
	})
}

// trust returns the header with the directory's token.
func (n *servedNode) trust(t *testing.T, tlsDir string) []string {
	config, err := certs.LoadClient(tlsDir)
	check(t, err)
	n.client.Transport.(*http.Transport).TLSClientConfig = config
	token, err := os.ReadFile(filepath.Join(tlsDir, certs.TokenFile))
	check(t, err)
	return []string{"Authorization", "Bearer " + strings.TrimSpace(string(token))}
}

func makeCerts(t *testing.T) string {
	dir := t.TempDir()
	streamctl(t, "cluster", "certs", "--out", dir, "127.0.0.1")
	return dir
}

func freeAddr(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func expectFailure(t *testing.T, text string, args ...string) {
	t.Helper()
	p := newProcess(t, args...)
	if err := p.Run(); p.ProcessState.ExitCode() != 1 || !strings.Contains(p.stderr.String(), text) {
		t.Errorf("%v: %v: %s; want a failure with %q", args, err, &p.stderr, text)
	}
}

func expectOutput(t *testing.T, want string, args ...string) {
	t.Helper()
	if got := streamctl(t, args...); got != want {
		t.Errorf("%v printed %q, want %q", args, got, want)
	}
}

func TestRunCountsWhatIsPosted(t *testing.T) {
	t.Parallel()
	n := startNode(t, "run", t.TempDir(), "--stream", "s", "--job", "j", "--words", "--total", "--batch", "50ms")
	n.post(t, 200, "a b\na\n")
	eventually(t, "the total", func() bool {
		state, _ := newProcess(t, "job", "state", "--addr", n.url, "j", "--json").Output() // fails until the job has started
		return strings.Contains(string(state), `"key":"a","value":2`)
	})
	unused := filepath.Join(t.TempDir(), "unused")
	expectFailure(t, "another --http address", "serve", "--dir", unused, "--http", strings.TrimPrefix(n.url, "http://"))
	if _, err := os.Stat(unused); err == nil {
		t.Error("a serve that could not listen left a store")
	}
	n.stop(t)
	expectOutput(t, "a b\na\n", "replay", "--dir", n.dir)
}

func TestHTTPSNeedsTrustAndTheToken(t *testing.T) {
	t.Parallel()
	tlsDir := makeCerts(t)
	token := filepath.Join(tlsDir, certs.TokenFile)
	n := startNode(t, "serve", t.TempDir(), "--tls-dir", tlsDir, "--token-file", token)
	bearer := n.trust(t, tlsDir)
	n.awaitHealth(t, 200)
	n.post(t, 401, "refused")
	n.post(t, 200, "posted", bearer...)

	input, text := writeText(t, 100)
	remote := []string{"--addr", n.url, "--tls-dir", tlsDir, "--token-file", token}
	streamctl(t, append([]string{"ingest", input}, remote...)...)
	expectOutput(t, "posted\n"+text, append([]string{"replay"}, remote...)...)
	expectFailure(t, "--token-file", "replay", "--addr", n.url, "--tls-dir", tlsDir)
	expectFailure(t, "cannot trust", "replay", "--addr", n.url, "--tls-dir", makeCerts(t), "--token-file", token)
	n.stop(t)
}

func TestReadTokenGetsWhatReplayPrints(t *testing.T) {
	t.Parallel()
	tlsDir, readToken := makeCerts(t), filepath.Join(makeCerts(t), certs.TokenFile)
	n := startNode(t, "serve", t.TempDir(), "--tls-dir", tlsDir, "--token-file", filepath.Join(tlsDir, certs.TokenFile), "--read-token-file", readToken)
	reader, writer := n.trust(t, filepath.Dir(readToken)), n.trust(t, tlsDir)
	n.post(t, 403, "refused", reader...)
	n.post(t, 200, "a\n\"b\"", writer...)
	n.post(t, 200, "\xff\n", append(writer, "Weir-Key", "%ff", "Weir-Body", "record")...)
	want := streamctl(t, "replay", "--dir", n.dir, "--json")
	for _, bearer := range [][]string{reader, writer} {
		if status, got := n.call(t, http.MethodGet, "/v1/streams/s?offset=0", "", bearer...); got != want {
			t.Errorf("got %d %s, want %s", status, got, want)
		}
	}
	n.stop(t)
}

package cli_test

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestWebhookGetsEveryRowAcrossKills(t *testing.T) {
	t.Parallel()
	input, text := writeText(t, 60)
	dir, headers := t.TempDir(), filepath.Join(t.TempDir(), "headers")
	check(t, os.WriteFile(headers, []byte("# a comment\r\nX-Team: data\r\n"), 0o600))
	streamctl(t, "ingest", "--dir", dir, "--stream", "s", input)

	var mu sync.Mutex
	requests, seen, taken, kill := 0, map[string]string{}, map[string]string{}, make(chan struct{}, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		mu.Lock()
		requests++
		n, key := requests, r.Header.Get("Idempotency-Key")
		if seen[key] = string(body); n%20 != 0 || n > 100 {
			taken[key] = string(body)
		}
		mu.Unlock()
		switch {
		case r.Header.Get("Authorization") != "Bearer token" || r.Header.Get("X-Team") != "data":
			w.WriteHeader(http.StatusUnauthorized)
		case n == 20:
			w.WriteHeader(http.StatusInternalServerError)
		case n == 40, n == 100:
			kill <- struct{}{}
			<-r.Context().Done()
		case n == 60:
			w.WriteHeader(http.StatusTooManyRequests)
		case n == 80:
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)

	for _, workers := range []string{"1", "4", "2"} {
		p := newProcess(t, "run", "--dir", dir, "--job", "j", "--words", "--drain", "--batch", "200ms", "--workers", workers,
			"--out", server.URL, "--out-headers", headers, "--out-timeout", "500ms")
		p.Env = append(os.Environ(), "WEIR_OUT_TOKEN=token")
		check(t, p.Start())
		if workers == "2" {
			p.mustSucceed(t)
			break
		}
		eventually(t, "the request at which to kill", func() bool { return len(kill) > 0 })
		<-kill
		check(t, p.Process.Kill())
		_ = p.Wait() // it was killed
	}

	mu.Lock()
	defer mu.Unlock()
	counts := map[string]int64{}
	for body := range maps.Values(taken) {
		r := decodeLines[row](t, body)[0]
		counts[r.Key] += r.Value
	}
	if !maps.Equal(seen, taken) || !maps.Equal(counts, countWords(text)) || requests < len(taken)+40 {
		t.Errorf("%d requests had %d keys, of which %d were taken, with the counts %v", requests, len(seen), len(taken), counts)
	}
}

func TestOutRollsAndPartitions(t *testing.T) {
	t.Parallel()
	dir, out := t.TempDir(), t.TempDir()
	published := func(pattern string) []string {
		names, err := filepath.Glob(filepath.Join(out, pattern, "*.jsonl"))
		check(t, err)
		return names
	}
	args := []string{"run", "--dir", dir, "--stream", "s", "--job", "j", "--words", "--batch", "100ms", "--out", out, "--partition-by", "date,key", "-"}

	quiet := newProcess(t, append(args, "--roll-age", "200ms")...)
	stdin, err := quiet.StdinPipe()
	check(t, err)
	check(t, quiet.Start())
	_, err = io.WriteString(stdin, "a\n")
	check(t, err)
	eventually(t, "a file of a quiet stream", func() bool { return len(published("date=2*-*-*/key=a")) == 1 })
	check(t, quiet.Process.Kill())
	_ = quiet.Wait() // it was killed

	drain := newProcess(t, append(args, "--drain", "--roll-size", "1MB")...)
	drain.Stdin = strings.NewReader("../b ../b\n")
	check(t, drain.Start())
	drain.mustSucceed(t)
	text, err := readOut(out)
	check(t, err)
	if rows := decodeLines[row](t, text); len(rows) != 2 || len(published("*/key=..%2Fb")) != 1 {
		t.Errorf("%q hold %v", published("*/*"), rows)
	}
}

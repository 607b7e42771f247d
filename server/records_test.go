package server

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir"
)

func pack(t *testing.T, encoding, text string, options ...zstd.EOption) string {
	var packed bytes.Buffer
	var w interface {
		Write([]byte) (int, error)
		Close() error
	} = gzip.NewWriter(&packed)
	if encoding == "zstd" {
		w, _ = zstd.NewWriter(&packed, options...)
	}
	_, err := w.Write([]byte(text))
	check(t, err)
	check(t, w.Close())
	return packed.String()
}

func TestCompressedBodies(t *testing.T) {
	for _, encoding := range []string{"gzip", "zstd"} {
		store := openStore(t)
		h := New(store, Options{})
		send := func(body string, status int, text string) {
			t.Helper()
			expect(t, h, post(body, "Content-Encoding", strings.ToUpper(encoding)), status, text)
		}
		whole := pack(t, encoding, "a\nb\n")
		send(whole+pack(t, encoding, "c"), 200, `"records":3`)
		send(whole[:len(whole)-3], 400, "not whole "+encoding)
		send("plain text", 400, "not whole "+encoding)
		send(pack(t, encoding, strings.Repeat("x", weir.MaxAppendBytes+1)), 413, "4 MiB")
		send(strings.Repeat(pack(t, encoding, strings.Repeat("x", 4<<20)), 250), 413, "4 MiB")
		expectStored(t, store, "a", "b", "c")
		expect(t, h, post(whole), 200, "send Content-Encoding")
	}
	wide := pack(t, "zstd", strings.Repeat("x", 1<<20), zstd.WithWindowSize(64<<20))
	expect(t, New(openStore(t), Options{}), post(wide, "Content-Encoding", "zstd"), 413, "window")
}

func TestArrayBodies(t *testing.T) {
	store := openStore(t)
	h := New(store, Options{})
	for _, body := range []string{"", `{"a":1}`, `[1,`, `[1] [2]`, strings.Repeat("[", 20_000)} {
		expect(t, h, post(body, "Weir-Body", "array"), 400, "JSON")
	}
	expect(t, h, post("["+strings.Repeat("1,", weir.MaxAppendRecords)+"1]", "Weir-Body", "array"), 413, "split")
	expect(t, h, post("[]", "Weir-Body", "array"), 200, `"records":0`)
	body := pack(t, "gzip", utf8Mark+"[\n {\"a\":\n [1.50, \"<b c>\"]},\n \"x\\ty\", null]")
	expect(t, h, post(body, "Weir-Body", "array", "Content-Encoding", "gzip"), 200, `"records":3`)
	// The first release stored this as one record, whatever its type.
	expect(t, h, post(`[ {"a":1}]`, "Content-Type", "application/json"), 200, "send Weir-Body: array")
	expectStored(t, store, `{"a":[1.50,"<b c>"]}`, "x\ty", "null", `[ {"a":1}]`)
}

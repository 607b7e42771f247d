package receiver_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/receiver"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = io.WriteString(w, text)
	w.Close()
	return packed.String()
}

func zstded(text string) string {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(64<<10))
	return string(w.EncodeAll([]byte(text), nil))
}

var packers = map[string]func(string) string{".gz": gzipped, ".zst": zstded}

func TestArchiveResumesAfterACut(t *testing.T) {
	lines, text := numbered(30_000)
	for name, pack := range packers {
		t.Run(name, func(t *testing.T) {
			store, whole := open(t), pack(text[:100_003])+pack(text[100_003:])
			path := newFile(t, whole[:len(whole)*3/4])
			wantError(t, ingest(t, store, path), path, "cut short")
			n := len(read(t, store, stream))
			if wantStored(t, store, lines[:n]...); n == 0 {
				t.Error("nothing before the cut was stored")
			}
			must(t, os.WriteFile(path, []byte(whole), 0o600))
			for range 2 {
				must(t, ingest(t, store, path))
				wantStored(t, store, lines...)
			}
		})
	}
}

func TestEveryCutOfAnArchiveIsNoticed(t *testing.T) {
	for name, pack := range packers {
		first := pack("one\ntw")
		store, whole := open(t), first+pack("o\nthree\n")
		path := newFile(t, "")
		for n := 4; n < len(whole); n++ {
			if n != len(first) {
				must(t, os.WriteFile(path, []byte(whole[:n]), 0o600))
				t.Log(name, n)
				wantError(t, ingest(t, store, path), "cut short")
			}
		}
		must(t, os.WriteFile(path, []byte(whole), 0o600))
		must(t, ingest(t, store, path))
		wantStored(t, store, "one", "two", "three")
	}
}

func TestRefusedArchives(t *testing.T) {
	var tarred bytes.Buffer
	must(t, tar.NewWriter(&tarred).WriteHeader(&tar.Header{Name: "a"}))
	damaged := []byte(gzipped("no line end"))
	damaged[len(damaged)-6]++
	store := open(t)
	for content, cause := range map[string]string{
		"PK\x03\x04\n": "zip", "BZh91AY&SY\n": "bzip2", "\xfd7zXZ\x00\n": "xz", gzipped(tarred.String()): "tar archive",
		gzipped(zstded("a\n")): "twice", string(damaged): "damaged", "\x28\xb5\x2f\xfd\x00\xa8\x01\x00\x00": "128 MiB",
	} {
		wantError(t, ingest(t, store, newFile(t, content)), "input.txt", cause)
	}
	wantStored(t, store)
	must(t, ingest(t, store, newFile(t, "BZh9 is text\n")))
	must(t, ingest(t, store, newFile(t, gzipped(utf16(unicode.BigEndian, "né\n"))+"\x00\x00")))
	wantStored(t, store, "BZh9 is text", "né")
}

func TestPackedInputIsNotHeldBack(t *testing.T) {
	for _, pack := range packers {
		synctest.Test(t, func(t *testing.T) {
			l := newLogs(t)
			r, w := io.Pipe()
			l.start(receiver.Reader("stdin", r, receiver.ReaderOptions{}))
			defer w.Close()
			for i := range 2 {
				_, err := io.Copy(w, strings.NewReader(pack("a\n")))
				must(t, err)
				l.expect(slices.Repeat([]string{"a"}, i+1)...)
			}
		})
	}
}

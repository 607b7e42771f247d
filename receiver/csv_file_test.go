package receiver_test

import (
	"os"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/receiver"
)

func TestCSVFileResumesWithItsHeader(t *testing.T) {
	const start = "Report\n\nk;v\n\"a\nb\";1,5\n"
	for name, encode := range map[string]func(string) string{
		"UTF-8":  func(text string) string { return text },
		"UTF-16": func(text string) string { return utf16(unicode.LittleEndian, text) },
	} {
		t.Run(name, func(t *testing.T) {
			store, path := open(t), newFile(t, encode(start+"c;2;surplus\n"))
			options := receiver.FileOptions{Format: receiver.CSV{}}
			wantError(t, run(t, store, receiver.File(path, options)), path, "line 6")
			wantStored(t, store, `{"k":"a\nb","v":"1,5"}`)

			must(t, os.WriteFile(path, []byte(encode(start+"c;2\n")), 0o600))
			for range 2 {
				must(t, run(t, store, receiver.File(path, options)))
				wantStored(t, store, `{"k":"a\nb","v":"1,5"}`, `{"k":"c","v":"2"}`)
			}
		})
	}
}

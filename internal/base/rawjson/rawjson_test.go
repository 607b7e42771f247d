package rawjson

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/expect"
)

func agreeWithEncodingJSON(t *testing.T, s string) {
	if Valid(s) != json.Valid([]byte(s)) && len(s) < 2*MaxDepth {
		t.Fatalf("Valid(%q) is %v", s, Valid(s))
	}
	var text string
	expect.NoError(t, json.Unmarshal(AppendQuoted(nil, s), &text))
	expect.Equal(t, text, string([]rune(s)))
	if s = strings.TrimSpace(s); At(s, 0) == '"' && json.Unmarshal([]byte(s), &text) == nil {
		expect.Equal(t, string([]rune(Unquote(s))), text)
	}
}

var seeds = []string{
	` {"a" : [1, -0.5e+3, true, false, null, {}], "b":{"c":[]}} `, `"0123456789 \"\\\/\b\f\n\r\t\u00e9\ud83d\ude00\ud83d é"`, `-10.25E7`,
}

func TestEveryChangeOfOneByte(t *testing.T) {
	for _, seed := range seeds {
		for i := range len(seed) {
			agreeWithEncodingJSON(t, seed[:i])
			for b := range 256 {
				agreeWithEncodingJSON(t, seed[:i]+string([]byte{byte(b)})+seed[i+1:])
			}
		}
	}
}

func TestDepth(t *testing.T) {
	nested := strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth)
	expect.Equal(t, Valid(nested), true)
	expect.Equal(t, Valid("["+nested+"]"), false)
}

func FuzzValid(f *testing.F) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(agreeWithEncodingJSON)
}

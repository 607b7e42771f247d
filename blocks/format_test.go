package blocks

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/base/fault"
)

var allCodecs = []Codec{Auto, None, S2, Zstd}

func encode(codec Codec, records ...[]byte) []byte {
	var b Builder
	for _, record := range records {
		b.Add(record)
	}
	return b.Encode([]byte("before"), codec)[len("before"):]
}

func resum(encoded []byte) []byte {
	binary.LittleEndian.PutUint32(encoded, crc32.Checksum(encoded[checksumSize:], castagnoli))
	return encoded
}

func TestRoundTrip(t *testing.T) {
	noise := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for name, records := range map[string][][]byte{
		"no records":     nil,
		"empty records":  make([][]byte, 1000),
		"not UTF-8":      {{0xff, 0}, nil, {'\n'}},
		"text":           slices.Repeat([][]byte{[]byte("the same line again")}, 1000),
		"incompressible": {noise[:127], noise[:128], noise},
	} {
		for _, codec := range allCodecs {
			encoded := encode(codec, records...)
			if name == "text" && codec != None && len(encoded) > 2000 {
				t.Errorf("%v leaves %d bytes of text", codec, len(encoded))
			}
			block, err := Decode(encoded)
			clear(encoded)
			if err != nil || block.Len() != len(records) || !slices.EqualFunc(slices.Collect(block.All()), records, bytes.Equal) {
				t.Errorf("%s, %v: %d records came back (%v)", name, codec, block.Len(), err)
			}
		}
	}
}

func TestLayoutIsAsDocumented(t *testing.T) {
	want := resum([]byte("....\x01\x01\x03\x03\x06abc\x02\x00\x01"))
	if got := encode(None, []byte("ab"), nil, []byte("c")); !bytes.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestEveryFlipAndCutIsDamage(t *testing.T) {
	for _, codec := range allCodecs {
		encoded := encode(codec, bytes.Repeat([]byte("abc"), 40), nil, []byte("last"))
		for i := range encoded {
			if _, err := Decode(encoded[:i]); !errors.Is(err, fault.ErrCorrupt) {
				t.Fatalf("%v cut at %d: %v", codec, i, err)
			}
			for bit := range 8 {
				flipped := slices.Clone(encoded)
				flipped[i] ^= 1 << bit
				if _, err := Decode(flipped); !errors.Is(err, fault.ErrCorrupt) {
					t.Fatalf("%v flipped at %d: %v", codec, i, err)
				}
				// Even under a matching checksum, a block is refused or is consistent.
				if block, err := Decode(resum(flipped)); err == nil && len(slices.Collect(block.All())) != block.Len() {
					t.Fatalf("%v flipped at %d miscounts its records", codec, i)
				}
			}
		}
	}
}

func TestNewerBlockIsNotDamage(t *testing.T) {
	encoded := encode(None)
	encoded[checksumSize] = formatVersion + 1
	if _, err := Decode(resum(encoded)); !errors.Is(err, fault.ErrNewerFormat) {
		t.Fatal(err)
	}
}

func TestCodecNames(t *testing.T) {
	var parsed Codec
	for _, codec := range allCodecs {
		name, _ := codec.MarshalText()
		if err := parsed.UnmarshalText(bytes.ToUpper(name)); err != nil || parsed != codec {
			t.Errorf("%s parses as %v (%v)", name, parsed, err)
		}
	}
	if err := parsed.UnmarshalText([]byte("gzip")); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), "zstd") {
		t.Error(err)
	}
}

package blocks

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/internal/base/fault"
)

// A Codec says how blocks are compressed. Each block names its own, so a
// store may change codec at any time.
type Codec uint8

// The codecs. Their numbers are part of the block format.
const (
	Auto Codec = iota // Zstd while the machine keeps up, S2 under backlog
	None
	S2   // fastest
	Zstd // smallest
)

var codecNames = []string{"auto", "none", "s2", "zstd"}

// String returns the codec's name in lower case.
func (c Codec) String() string {
	if int(c) >= len(codecNames) {
		return fmt.Sprintf("codec(%d)", c)
	}
	return codecNames[c]
}

// MarshalText returns the codec's name.
func (c Codec) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText accepts a codec's name, in any letter case.
func (c *Codec) UnmarshalText(name []byte) error {
	i := slices.Index(codecNames, strings.ToLower(string(name)))
	if i < 0 {
		return fault.New(fault.ErrInvalid, "unknown codec %q: use one of %s", name, strings.Join(codecNames, ", "))
	}
	*c = Codec(i)
	return nil
}

// Both are safe for concurrent use, and the block has its own checksum. They
// hold channels, so they are made at start-up: one that was first used inside a
// user's testing/synctest bubble would end the process when used outside it.
var (
	zstdEncoder    = newZstdEncoder()
	zstdDecoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxBodyBytes))
)

func newZstdEncoder() *zstd.Encoder {
	// Only a bad option fails.
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(MaxBytes))
	e.EncodeAll(nil, nil) // makes the channel
	return e
}

func (c Codec) compress(dst, body []byte) []byte {
	switch c {
	case S2:
		dst = slices.Grow(dst, s2.MaxEncodedLen(len(body)))
		return dst[:len(dst)+len(s2.Encode(dst[len(dst):cap(dst)], body))]
	case Zstd:
		return zstdEncoder.EncodeAll(body, dst)
	default:
		return append(dst, body...)
	}
}

// decompress returns exactly size bytes, in spare if that has room.
func (c Codec) decompress(spare, packed []byte, size int) (body []byte, err error) {
	const slack = 16 // lets zstd take its fast path
	if cap(spare) < size+slack {
		spare = make([]byte, 0, size+slack)
	}
	switch c {
	case None:
		body = append(spare, packed...)
	case S2:
		if n, _ := s2.DecodedLen(packed); n == size {
			body, err = s2.Decode(spare[:size], packed)
		}
	case Zstd:
		body, err = zstdDecoder.DecodeAll(packed, spare)
	default:
		err = fmt.Errorf("unknown %v", c)
	}
	if err == nil && len(body) != size {
		err = errors.New("wrong size after decompression")
	}
	return body, err
}

package backend

import (
	"encoding/base64"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/internal/base/wire"
)

// AppendJSON appends the members of a JSON object that hold the message but not its place:
// "record", and the others only if it has them. They lose nothing, since bytes that are
// not UTF-8 are also given in base64.
func (m *Message) AppendJSON(dst []byte) []byte {
	if dst = appendData(dst, m.Data); m.Tombstone {
		dst = append(dst, `,"tombstone":true`...)
	}
	if m.Key != nil {
		dst = appendBytes(dst, `,"key":`, `,"key_raw":"`, m.Key)
	}
	opening := `,"headers":[{"name":`
	for _, h := range m.Headers {
		dst = appendBytes(dst, opening, `,"name_raw":"`, []byte(h.Name))
		if h.Value == nil {
			dst = append(dst, `,"value":null`...)
		} else {
			dst = appendBytes(dst, `,"value":`, `,"value_raw":"`, h.Value)
		}
		opening = `},{"name":`
	}
	if len(m.Headers) > 0 {
		dst = append(dst, "}]"...)
	}
	if !m.Time.IsZero() {
		dst = append(m.Time.UTC().AppendFormat(append(dst, `,"message_time":"`...), time.RFC3339Nano), '"')
	}
	if m.HasPartition {
		dst = strconv.AppendInt(append(dst, `,"partition":`...), int64(m.Partition), 10)
	}
	return dst
}

func appendData(dst, data []byte) []byte { return appendBytes(dst, `"record":`, `,"raw":"`, data) }

func appendBytes(dst []byte, beforeText, beforeRaw string, data []byte) []byte {
	dst = wire.AppendJSON(append(dst, beforeText...), string(data))
	if utf8.Valid(data) {
		return dst
	}
	return append(base64.StdEncoding.AppendEncode(append(dst, beforeRaw...), data), '"')
}

// AppendLines appends a line of JSON for each message that f selects, as `replay --json` and
// the HTTP API give them. Stored is the time of their block, as text.
func (r Records) AppendLines(dst []byte, stored string, f Filter) []byte {
	if f.IsZero() && !r.block.HasMeta() { // plain records do not pay for a Message
		for offset, record := range r.Values() {
			dst = append(appendData(beginLine(dst, offset, stored), record), "}\n"...)
		}
		return dst
	}
	for m := range r.Messages(f) {
		dst = m.AppendLine(dst, stored)
	}
	return dst
}

// AppendLine is AppendLines for one message.
func (m *Message) AppendLine(dst []byte, stored string) []byte {
	return append(m.AppendJSON(beginLine(dst, m.Offset, stored)), "}\n"...)
}

func beginLine(dst []byte, offset uint64, stored string) []byte {
	dst = strconv.AppendUint(append(dst, `{"offset":`...), offset, 10)
	return append(append(append(dst, `,"time":"`...), stored...), `",`...)
}

package backend

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/wire"
)

// The limits of one message.
const (
	MaxKeyBytes    = 1 << 20
	MaxHeaders     = 4096
	MaxHeaderBytes = 1 << 20
)

// A MessageHeader is weir.Header.
type MessageHeader = struct {
	Name  string
	Value []byte
}

// A Message is the underlying type of weir.Message, which explains it.
type Message struct {
	Offset       uint64
	Stored       time.Time
	Data         []byte
	Key          []byte
	Headers      []MessageHeader
	Time         time.Time
	Tombstone    bool
	HasPartition bool
	Partition    int32
}

// A record's metadata is a byte of these flags, and then the parts that they name:
//
//	| flags 1B | key text | seconds varint | nanoseconds uvarint | partition uvarint | headers uvarint | header ... |
//	header: | name text | value's length + 1 uvarint, or 0 for nil | value |
const (
	hasKey = 1 << iota
	hasTime
	hasPartition
	hasHeaders
	isTombstone
	isErased // stands alone, and the record is empty
)

// Check refuses a message that no store would take.
func (m *Message) Check() error {
	size := 0
	for _, h := range m.Headers {
		size += len(h.Name) + len(h.Value)
	}
	switch year := m.Time.UTC().Year(); {
	case len(m.Key) > MaxKeyBytes:
		return fault.New(fault.ErrTooLarge, "a key of %d bytes is over the limit of 1 MiB", len(m.Key))
	case len(m.Headers) > MaxHeaders || size > MaxHeaderBytes:
		return fault.New(fault.ErrTooLarge, "%d headers of %d bytes are over a message's limit of %d and 1 MiB", len(m.Headers), size, MaxHeaders)
	case year < 0 || year > 9999:
		return fault.New(fault.ErrInvalid, "a message's time is in the year %d, outside 0 to 9999; is it in another unit?", year)
	case m.Tombstone && len(m.Data) > 0:
		return fault.New(fault.ErrInvalid, "a tombstone has no data")
	case m.Partition < 0 || m.Partition != 0 && !m.HasPartition:
		return fault.New(fault.ErrInvalid, "a message's partition must not be negative, and needs HasPartition")
	}
	return nil
}

// AppendMeta appends all of the message but its data and its place. A plain record has nothing.
func (m *Message) AppendMeta(dst []byte) []byte {
	start, flags := len(dst), byte(0)
	dst = append(dst, 0)
	if m.Key != nil {
		dst, flags = wire.AppendText(dst, m.Key), flags|hasKey
	}
	if !m.Time.IsZero() {
		dst, flags = binary.AppendUvarint(binary.AppendVarint(dst, m.Time.Unix()), uint64(m.Time.Nanosecond())), flags|hasTime
	}
	if m.HasPartition {
		dst, flags = binary.AppendUvarint(dst, uint64(m.Partition)), flags|hasPartition
	}
	if len(m.Headers) > 0 {
		dst, flags = binary.AppendUvarint(dst, uint64(len(m.Headers))), flags|hasHeaders
	}
	for _, h := range m.Headers {
		if dst = wire.AppendText(dst, h.Name); h.Value == nil {
			dst = append(dst, 0)
		} else {
			dst = append(binary.AppendUvarint(dst, uint64(len(h.Value))+1), h.Value...)
		}
	}
	if m.Tombstone {
		flags |= isTombstone
	}
	if flags == 0 {
		return dst[:start]
	}
	dst[start] = flags
	return dst
}

// readHead sets all that meta holds but the headers, and returns a reader of those.
func (m *Message) readHead(meta []byte) (r wire.Reader) {
	if len(meta) == 0 {
		return r
	}
	flags := meta[0]
	r.Rest, m.Tombstone = meta[1:], flags&isTombstone != 0
	if flags&hasKey != 0 {
		m.Key = r.Text()
	}
	if flags&hasTime != 0 {
		m.Time = time.Unix(r.Signed(), int64(r.Number())).UTC()
	}
	if flags&hasPartition != 0 {
		m.Partition, m.HasPartition = int32(r.Number()&math.MaxInt32), true
	}
	return r
}

func (m *Message) readHeaders(r *wire.Reader) {
	if len(r.Rest) == 0 {
		return
	}
	m.Headers = make([]MessageHeader, min(r.Number(), MaxHeaders, uint64(len(r.Rest))))
	for i := range m.Headers {
		m.Headers[i].Name = string(r.Text())
		if length := r.Number(); length > 0 {
			m.Headers[i].Value = r.Take(length - 1)
		}
	}
}

func wasErased(meta []byte) bool { return len(meta) > 0 && meta[0]&isErased != 0 }

// SetMessages makes messages the entry's records. Plain ones leave it without metadata.
func SetMessages[M ~struct {
	Offset       uint64
	Stored       time.Time
	Data         []byte
	Key          []byte
	Headers      []MessageHeader
	Time         time.Time
	Tombstone    bool
	HasPartition bool
	Partition    int32
}](e *Entry, messages []M) error {
	e.Records, e.Meta = make([][]byte, len(messages)), make([][]byte, len(messages))
	var all []byte
	for i := range messages {
		m, start := Message(messages[i]), len(all)
		if err := m.Check(); err != nil {
			return err
		}
		all = m.AppendMeta(all)
		e.Records[i], e.Meta[i] = m.Data, all[start:]
	}
	if len(all) == 0 {
		e.Meta = nil
	}
	return nil
}

// The headers that say where a record came from, and the fields by which queries read them.
const (
	HostHeader = "host"
	FileHeader = "file"
	HostField  = "_host"
	FileField  = "_file"
)

// HeaderValue returns that of the last header with a name, and false if there is none or it is null.
func HeaderValue(headers []MessageHeader, name string) (_ []byte, ok bool) {
	for _, h := range slices.Backward(headers) {
		if h.Name == name {
			return h.Value, h.Value != nil
		}
	}
	return nil, false
}

package receiver

import (
	"context"
	"net"
	"os"
	"sync"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
)

// originRecords keeps an append within its size, though each record has the headers.
const originRecords = 512

// An origin is where records come from. Either part may be "".
type origin struct{ host, file string }

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname() // without one there is no header
	return name
})

func fileOrigin(path string) origin { return origin{hostname(), path} }

func peerOrigin(address string) origin {
	host, _, _ := net.SplitHostPort(address) // it has been connected to
	return origin{host: host}
}

// headersOf returns none unless Options.Origin is set.
func (w *Writer) headersOf(from origin) (headers []weir.Header) {
	if w.origin && from.host != "" {
		headers = append(headers, weir.Header{Name: backend.HostHeader, Value: []byte(from.host)})
	}
	if w.origin && from.file != "" {
		headers = append(headers, weir.Header{Name: backend.FileHeader, Value: []byte(from.file)})
	}
	return headers
}

// entryFrom returns an append of records, with their origin if that is wanted.
func (w *Writer) entryFrom(ctx context.Context, from origin, records [][]byte) (weir.Entry, error) {
	headers := w.headersOf(from)
	if headers == nil || len(records) == 0 {
		return weir.Entry{Records: records}, nil
	}
	messages := make([]weir.Message, len(records))
	for i, record := range records {
		messages[i] = weir.Message{Data: record, Headers: headers}
	}
	return weir.Entry{Messages: messages}, w.raiseFormat(ctx)
}

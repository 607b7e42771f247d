package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/weir/weir/dstream"
)

// requestBytes ends a request of many rows early.
const requestBytes = 512 << 10

// WebhookOptions are the settings of [Webhook]. The zero value is ready for use.
type WebhookOptions struct {
	// Header is sent with each request. It may replace Content-Type.
	Header http.Header
	// Timeout bounds each request, with its answer. It is 30 seconds by default.
	Timeout time.Duration
	// RowsPerRequest, if above 0, makes each body JSON Lines, with up to that many
	// rows of one batch, each as {"idempotency_key":"…","row":…}. The rows must be
	// JSON. A body also ends with the row that takes it past 512 KiB.
	RowsPerRequest int
	// Transport makes the requests, [http.DefaultTransport] by default. Another can
	// sign them, renew a token or show a client certificate.
	Transport http.RoundTripper

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// Webhook returns a sink that POSTs each row to an http or https URL, in order
// and one request at a time. The body is the row, as application/json.
//
// It is at least once: a request that fails is repeated, and after a crash so are
// those since the job's last checkpoint. The header Idempotency-Key holds the
// row's key, as [Func] describes it, so the endpoint can drop repeats.
//
// A status of 2xx means that the row has arrived. No answer, 408, 429 and 5xx are
// retried with backoff, or after a Retry-After of up to 5 minutes. Any other
// status stops the job, and so does a redirect. Errors show only the scheme and
// host of the URL, since the rest may be a secret.
func Webhook(url string, options WebhookOptions) (dstream.Sink[[]byte], error) {
	if options.Timeout < 0 || options.RowsPerRequest < 0 {
		return nil, errors.New("a webhook's Timeout and RowsPerRequest must not be negative")
	}
	to, err := newEndpoint(url, options)
	if err != nil {
		return nil, err
	}
	if options.RowsPerRequest == 0 {
		return Func(to.post, FuncOptions{Timeout: options.Timeout}), nil
	}
	return &bundlingSink{to, options.Timeout, options.RowsPerRequest}, nil
}

// A bundlingSink is a webhook that sends many rows in a request.
type bundlingSink struct {
	to      *endpoint
	timeout time.Duration
	rows    int
}

func (s *bundlingSink) Begin(ctx context.Context, out dstream.Output) (dstream.Tx[[]byte], error) {
	return &bundlingTx{delivery: newDelivery(ctx, out, s.timeout), sink: s}, nil
}

// A bundlingTx cuts a batch into the same requests however it is cut into calls
// of Write, so that a request that is repeated has the same key too.
type bundlingTx struct {
	delivery
	sink *bundlingSink

	body bytes.Buffer
	rows int   // in body
	last place // of the last of those
}

func (t *bundlingTx) Write(ctx context.Context, batch time.Time, rows [][]byte) error {
	if batch.UnixMilli() != t.last.batch {
		if err := t.flush(ctx); err != nil {
			return err
		}
	}
	for _, row := range rows {
		at, due := t.number(batch)
		if !due {
			continue
		}
		t.body.WriteString(`{"idempotency_key":"` + t.key(at, row) + `","row":`)
		if err := json.Compact(&t.body, row); err != nil {
			return permanent("row %d of batch %s is not JSON: %w; encode it as JSON, or leave RowsPerRequest at 0",
				at.index+1, batch.UTC().Format(time.RFC3339Nano), err)
		}
		t.body.WriteString("}\n")
		t.rows, t.last = t.rows+1, at
		if t.rows >= t.sink.rows || t.body.Len() >= requestBytes {
			if err := t.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *bundlingTx) flush(ctx context.Context) error {
	if t.rows == 0 {
		return nil
	}
	body := t.body.Bytes()
	key := t.key(t.last, body)
	err := t.send(ctx, t.last, func(ctx context.Context) error { return t.sink.to.post(ctx, key, body) })
	if err == nil {
		t.body.Reset()
		t.rows = 0
	}
	return err
}

func (t *bundlingTx) Commit(ctx context.Context, through time.Time) error {
	if err := t.flush(ctx); err != nil {
		return err
	}
	return t.delivery.Commit(ctx, through)
}

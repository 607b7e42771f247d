package server

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
)

const (
	producerHeader = "Weir-Producer"
	sequenceHeader = "Weir-Sequence"
	headersHeader  = "Weir-Headers"
)

// A head is what a POST says before its body.
type head struct {
	entry backend.Entry // without its records
	// message has what each record gets beside its data.
	message backend.Message
	// body is the value of Weir-Body, or "".
	body     string
	encoding string // "" for none
}

const linesBody, arrayBody, recordBody, tombstoneBody = "lines", "array", "record", "tombstone"

var postHeaders = parameters[head]{
	producerHeader: func(h *head, v string) error {
		h.entry.Claim.Producer = v
		if v == "" {
			return errors.New("a name")
		}
		return nil
	},
	sequenceHeader:       func(h *head, v string) (err error) { h.entry.Claim.Sequence, err = parseCount(v); return err },
	"Weir-Expect-Offset": func(h *head, v string) (err error) { h.entry.Claim.Expect, err = parseOffset(v); return err },
	"Weir-Key":           func(h *head, v string) (err error) { h.message.Key, err = parseBytes(v); return err },
	"Weir-Time":          func(h *head, v string) (err error) { h.message.Time, err = parseTime(v); return err },
	headersHeader:        func(h *head, v string) (err error) { h.message.Headers, err = parseHeaders(v); return err },
	"Weir-Body": func(h *head, v string) error {
		h.body, h.message.Tombstone = v, v == tombstoneBody
		if !slices.Contains([]string{linesBody, arrayBody, recordBody, tombstoneBody}, v) {
			return errors.New("lines, array, record or tombstone")
		}
		return nil
	},
}

// parseHead refuses what it can without reading the body.
func parseHead(r *http.Request) (h head, err error) {
	h.entry.Stream = r.PathValue("name")
	given := r.Header
	if list := given.Values(headersHeader); len(list) > 1 { // HTTP lets a list take several lines
		given = given.Clone()
		given.Set(headersHeader, strings.Join(list, ","))
	}
	if err := postHeaders.set(&h, given); err != nil {
		return h, err
	}
	if claim := h.entry.Claim; (claim.Producer == "") != (claim.Sequence == 0) {
		return h, invalid("send %s, a name, with %s, a number that counts from 1; or send neither", producerHeader, sequenceHeader)
	}
	if err := h.entry.Check(); err != nil {
		return h, &refusal{status: http.StatusBadRequest, Message: err.Error()}
	}
	if h.encoding = strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ",")); h.encoding == "identity" {
		h.encoding = ""
	} else if h.encoding != "" && unpackers[h.encoding] == nil {
		return h, &refusal{status: http.StatusUnsupportedMediaType, Message: "that Content-Encoding is not supported; use gzip or zstd, or send the body as it is"}
	}
	if r.ContentLength > maxBodyBytes {
		return h, errTooLarge
	}
	return h, h.message.Check()
}

// warnOfIgnored names what may be a misspelt key or guard. The first release ignored
// it, so it is not refused.
func warnOfIgnored(r *http.Request) string {
	var ignored []string
	for name := range r.Header {
		if strings.HasPrefix(name, "Weir-") && postHeaders[name] == nil {
			ignored = append(ignored, name)
		}
	}
	if slices.Sort(ignored); r.URL.RawQuery != "" {
		ignored = append(ignored, "the URL's parameters")
	}
	if ignored == nil {
		return ""
	}
	return "ignored " + strings.Join(ignored, ", ") + "; an append takes the headers " + strings.Join(postHeaders.names(), ", ")
}

// parseHeaders reads a list such as "trace=1, tag=a%2Cb, flag".
func parseHeaders(list string) (headers []backend.MessageHeader, _ error) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.Trim(item, " \t"); item == "" {
			continue
		}
		encodedName, encodedValue, hasValue := strings.Cut(item, "=")
		name, err := parseBytes(encodedName)
		header := backend.MessageHeader{Name: string(name)}
		if err == nil && hasValue {
			header.Value, err = parseBytes(encodedValue)
		}
		if err != nil {
			return nil, err
		}
		headers = append(headers, header)
	}
	return headers, nil
}

// entryOf returns the append that a body makes.
func (h head) entryOf(body []byte) (e backend.Entry, err error) {
	e = h.entry
	switch body, err = unpack(h.encoding, body); {
	case err != nil:
	case h.message.Tombstone && len(body) > 0:
		err = invalid("a tombstone has no data; send an empty body")
	case h.body == recordBody, h.body == tombstoneBody:
		e.Records = [][]byte{body}
	case h.body == arrayBody:
		e.Records, err = cutArray(body)
	default:
		e.Records, err = cutLines(body)
	}
	if err != nil {
		return e, err
	}
	meta := h.message.AppendMeta(nil)
	if len(meta) == 0 || len(e.Records) == 0 {
		return e, nil
	}
	if e.RecordBytes()+int64(len(meta))*int64(len(e.Records)) > weir.MaxAppendBytes {
		if len(e.Records) == 1 {
			return e, fault.New(weir.ErrTooLarge, "with %d bytes of key, headers and time, the record is over the limit of %d MiB", len(meta), weir.MaxAppendBytes>>20)
		}
		return e, fault.New(weir.ErrTooLarge, "with %d bytes of key, headers and time for each of its %d records, the body is over the limit of %d MiB; split it into several requests",
			len(meta), len(e.Records), weir.MaxAppendBytes>>20)
	}
	e.Meta = slices.Repeat([][]byte{meta}, len(e.Records))
	return e, nil
}

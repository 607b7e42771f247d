package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/query"
)

const (
	// pageBytes ends a page, whether of its text or of the blocks that were read for it.
	pageBytes = 1 << 20
	// pageBlocks is how many references a scan fetches at once.
	pageBlocks = 64
)

// errDone ends a scan that has all that was asked for.
var errDone = errors.New("the read is complete")

// A reading is a GET in progress. It decodes blocks into a page of text, and lets go of
// them before it sends that, so a slow client holds only its page.
type reading struct {
	backend.Reader
	selection
	answer
	readers *readers

	// All that is selected before the offset next is in the page or sent. The read ends at end.
	next, end uint64
	// fromStart holds while it has asked for no offset, and has passed none.
	fromStart bool
	head      backend.Stream // as last seen, once it exists
	page      []byte
	decoding  bool // whether it is one of readers.decoders
}

func (h *handler) read(w http.ResponseWriter, r *http.Request) {
	s, err := parseSelection(r)
	if err != nil {
		w.Header().Set("Connection", "close") // or the server would first wait for any body
		refuse(w, err)
		return
	}
	ctx, leave, err := h.readers.admit(r.Context(), s.follow)
	if err != nil {
		refuse(w, err)
		return
	}
	defer leave()
	rd := &reading{Reader: h.store, selection: s, answer: answer{w: w}, readers: h.readers}
	defer rd.endDecoding()
	if r.Method == http.MethodHead {
		rd.limit = 0
	}
	if err = rd.start(ctx, h.store); err == nil {
		err = rd.run(ctx)
	}
	if err != nil {
		rd.fail(rd.explain(ctx, err))
	}
}

// start finds where the stream stands, and says so in the answer's headers.
func (r *reading) start(ctx context.Context, store backend.Backend) error {
	_ = r.setDeadline(time.Time{}) // the server's own; not every writer has one
	acknowledged, err := r.acknowledged(backend.WithCaller(ctx, warningHeader{r.w.Header()}), store)
	if err != nil {
		return err
	}
	if _, err := r.look(ctx, backend.Watch{Streams: []string{r.stream}}); err != nil {
		return err
	}
	r.next, r.end, r.fromStart = *cmp.Or(r.offset, &r.head.First), max(acknowledged, r.head.Next), r.offset == nil
	switch {
	case r.head.Name == "" && !r.follow:
		return backend.NoSuchStream(r.stream)
	case r.next < r.head.First:
		return r.head.Gap()
	}
	r.w.Header().Set("Weir-Next-Offset", strconv.FormatUint(r.end, 10))
	r.w.Header().Set("Weir-Erased", strconv.FormatUint(r.head.Erased, 10))
	r.w.Header().Set("Weir-Created", strconv.FormatUint(r.head.Created, 10))
	if r.follow {
		r.end = math.MaxUint64
	}
	return nil
}

// acknowledged returns an offset up to which a following scan gets records at once, or
// else has them put in blocks. The first spares a client that polls the wait for a cut.
func (r *reading) acknowledged(ctx context.Context, store backend.Backend) (uint64, error) {
	view, err := r.look(ctx, backend.Watch{Streams: []string{r.stream}})
	if err == nil && r.head.Name != "" && !view.Replicated && r.filter.Since.IsZero() && r.filter.Before.IsZero() {
		if at, err := store.Position(ctx, backend.PositionQuery{Stream: r.stream}); err == nil {
			return at.Next, nil
		}
	}
	err = store.Settle(ctx, backend.Settling{Streams: []string{r.stream}, Patient: true})
	if backend.OnlyReads(err) {
		backend.ForCaller(ctx, store).Logger().Warn("the store cannot write, so this read may miss the latest records")
		return 0, nil
	}
	return 0, err
}

func (r *reading) isDone() bool { return r.limit == 0 || r.next >= r.end }

// run sends even a page that ends with an error.
func (r *reading) run(ctx context.Context) error {
	for !r.isDone() {
		err := r.fillPage(ctx)
		if len(r.page) > 0 {
			err = cmp.Or(r.sendPage(ctx), err)
		}
		if err != nil {
			return err
		}
	}
	if err := r.sendPage(ctx); err != nil {
		return err
	}
	_ = r.setDeadline(time.Now().Add(bodyTimeout)) // for the body's end
	return nil
}

// fillPage returns when the page is full or the read is done. At the stream's end it
// sends what it has, and waits for more.
func (r *reading) fillPage(ctx context.Context) error {
	scan := backend.Scan{Through: clock.Never, Follow: true}
	scan.BlockQuery = backend.BlockQuery{Stream: r.stream, Offset: r.next, Limit: pageBlocks, Untrimmed: r.fromStart, Hint: r.filter.Hint()}
	weight := 0
	scan.CaughtUp = func() error {
		r.next, r.fromStart, weight = max(r.next, r.head.Next), false, 0
		if r.isDone() {
			return errDone
		}
		return r.sendPage(ctx)
	}
	for block := range scan.Blocks(ctx, r) {
		switch {
		case errors.Is(block.Err, errDone):
			return nil
		case block.Lost:
			return &refusal{status: http.StatusGone, Message: block.Gap(r.stream).Error(), NextOffset: new(block.End())}
		case block.Err != nil:
			return block.Err
		}
		r.add(block)
		weight += block.Weight()
		if r.isDone() || max(weight, len(r.page)) >= pageBytes {
			break
		}
	}
	return nil
}

// add takes as much of a block as the page and the read have room for.
func (r *reading) add(block backend.ReadyBlock) {
	stored := query.FormatTime(clock.Time(block.Time))
	r.fromStart = false
	for m := range block.Decoded.Messages(r.filter) {
		r.next = m.Offset
		if r.isDone() || len(r.page) >= pageBytes {
			return
		}
		r.page = m.AppendLine(r.page, stored)
		r.limit--
	}
	r.next = block.End()
}

func (r *reading) sendPage(ctx context.Context) error {
	page := r.page
	r.page = nil
	if len(page) == 0 && r.begun {
		return nil
	}
	memory, err := r.reserve(ctx, r.readers.pages, page) // as a decoder, so that few pages are unreserved
	defer memory.release()
	r.endDecoding()
	if err != nil {
		return err
	}
	defer func() { _ = r.setDeadline(time.Time{}) }() // over HTTP/2 it would also end a wait for records
	return r.send(page, memory)
}

// Watch is how the scan waits, and what it calls before it reads blocks. So a read is
// a decoder from its return on.
func (r *reading) Watch(ctx context.Context, w backend.Watch) (backend.View, error) {
	r.endDecoding()
	w.Impatient = !r.follow // it waits only for acknowledged records to be stored
	view, err := r.look(ctx, w)
	if err == nil {
		err = r.readers.decoders.Acquire(ctx, 1)
	}
	r.decoding = err == nil
	return view, err
}

// look notices a removal, which no scan does if it comes between two.
func (r *reading) look(ctx context.Context, w backend.Watch) (backend.View, error) {
	view, err := r.Reader.Watch(ctx, w)
	if err != nil {
		return view, err
	}
	head := view.Streams[r.stream]
	if r.head.Name != "" && (head.Name == "" || head.Created != r.head.Created) {
		return view, fault.New(weir.ErrNotFound, "stream %q was removed during the read", r.stream)
	}
	r.head = head
	return view, nil
}

func (r *reading) endDecoding() {
	if r.decoding {
		r.decoding = false
		r.readers.decoders.Release(1)
	}
}

// Logger drops the scan's warning of erased records, which the client has from a header.
func (*reading) Logger() *slog.Logger { return slog.New(slog.DiscardHandler) }

// explain adds where the client can go on.
func (r *reading) explain(ctx context.Context, err error) refusal {
	why := refusalOf(cmp.Or(context.Cause(ctx), err))
	switch {
	case why.NextOffset != nil || why.status == http.StatusNotFound:
	case why.status == http.StatusGone:
		view, _ := r.Reader.Watch(ctx, backend.Watch{Streams: []string{r.stream}}) // without it, the next request tells
		why.NextOffset = new(max(r.next, view.Streams[r.stream].First))
	case r.begun:
		why.NextOffset = &r.next
	}
	return why
}

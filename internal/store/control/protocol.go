package control

import (
	"context"
	"io"
	"net/http"
	"slices"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/fsm"
)

const (
	pathPrefix    = "/v1/"
	sessionHeader = "Weir-Session"
	// memberHeader, in the answer that opens a session, marks a node of a cluster.
	memberHeader = "Weir-Member"
	// readsHeader has the newest format version that its sender reads. It is on each
	// request, and on the answer that opens a session.
	readsHeader = "Weir-Reads"

	// The calls whose answers are not one CBOR value.
	sessionCall = "session"
	blockCall   = "block"
	replayCall  = "replay"

	maxRequestBytes = 32 << 20
	maxBulkBytes    = 1 << 30 // for requests that grow with a job's state
)

// A method is a call with one question and one answer, as both ends see it.
type method[Q, A any] struct {
	name   string
	run    func(*session, context.Context, Q) (A, error)
	limit  int64
	encode func(Q) []byte
	decode func([]byte) (Q, error)
}

type nothing struct{}

// A handler either answers or returns an error.
type handler func(*session, http.ResponseWriter, *http.Request) error

// handlers has every call within a session. Query, action and stream add theirs.
var handlers = map[string]handler{
	blockCall:         (*session).serveBlock,
	replayCall:        inParts((*session).replay),
	submitMethod.name: (*session).serveSubmit,
}

var submitMethod = method[fsm.Command, nothing]{
	name: "submit", run: (*session).submit, limit: maxBulkBytes,
	encode: fsm.Command.Encode, decode: fsm.DecodeCommand,
}

// A readyQuestion with Quorum also asks for one where appends can do without.
type readyQuestion struct{ Quorum bool }

var (
	positionMethod = query("position", (*session).Position)
	watchMethod    = query("watch", (*session).Watch)
	blocksMethod   = query("blocks", (*session).Blocks)
	leapsMethod    = query("leaps", (*session).Leaps)
	stateMethod    = query("state", (*session).State).bulk()
	jobMethod      = query("job", (*session).Job)
	infoMethod     = query("info", (*session).info)
	readyMethod    = action("ready", (*session).ready)
	clusterMethod  = query("cluster", (*session).Cluster)
	trimMethod     = query("trim", (*session).Trim)
	verifyMethod   = query("verify", (*session).verify)
	appendMethod   = query("append", (*session).appendAll)
	transactMethod = query("transact", (*session).transact)
	removeMethod   = action("remove", (*session).RemoveStream)
	purgeMethod    = query("purge", (*session).Purge)
	erasuresMethod = query("erasures", (*session).Erasures)
	saveMethod     = action("save", (*session).TakeSavepoint)
	savedMethod    = query("savepoints", (*session).Savepoints)
	catalogMethod  = query("catalog", (*session).catalog)
	defineMethod   = action("define", (*session).ChangeCatalog)
	settleMethod   = action("settle", (*session).Settle)
	ratchetMethod  = action("ratchet", (*session).RatchetFormat)
	attachMethod   = action("attach", (*session).attach)
	detachMethod   = action("detach", (*session).detach)
	reportMethod   = action("report", (*session).report)
	pulseMethod    = action("pulse", (*session).pulse)
	batchesMethod  = action("batches", (*session).ReportJob)
	activityMethod = query("activity", (*session).Activity)
	historyMethod  = query("history", (*session).History)
	handoverMethod = query("handover", (*session).handOver)
	leaveMethod    = action("leave", (*session).leave)
	exportMethod   = stream("export", (*session).Export)
	scanMethod     = stream("scan", (*session).ScanState)
)

func query[Q, A any](name string, run func(*session, context.Context, Q) (A, error)) *method[Q, A] {
	m := &method[Q, A]{name: name, run: run, limit: maxRequestBytes, encode: wire.Encode[Q], decode: wire.Decode[Q]}
	handlers[name] = m.serve
	return m
}

func action[Q any](name string, run func(*session, context.Context, Q) error) *method[Q, nothing] {
	return query(name, func(s *session, ctx context.Context, q Q) (nothing, error) { return nothing{}, run(s, ctx, q) })
}

func (m *method[Q, A]) bulk() *method[Q, A] {
	m.limit = maxBulkBytes
	return m
}

func checkSize(name string, size, limit int64) error {
	if size <= limit {
		return nil
	}
	return fault.New(fault.ErrTooLarge, "a %s request of %d bytes is over the control socket's limit of %d MiB; "+
		"send less at a time, or do this in the process that holds the store", name, size, limit>>20)
}

// readBody reads a body of a declared size, into buffer if it fits.
func readBody(body io.Reader, size int64, buffer []byte) ([]byte, error) {
	if size < 0 || size != int64(int(size)) {
		return nil, fault.New(fault.ErrInvalid, "a message on the control socket does not declare a usable length")
	}
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	_, err := io.ReadFull(body, buffer)
	return buffer, err
}

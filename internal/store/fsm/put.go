package fsm

import (
	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/table"
)

// put stores those appends of a block that are new and whose claims hold.
func (t *transaction) put(p *Put) error {
	writerKey := table.In(table.Writer, p.Stream).Text(p.Writer.Node)
	writer, _, err := table.Load[table.WriterRow](t.db, writerKey)
	switch {
	case err != nil:
		return err
	case p.Writer.Generation < writer.Generation:
		t.purgeIfAfter(0)
		return nil // a late copy from a log that is applied in full
	case p.Writer.Generation > writer.Generation:
		writer = table.WriterRow{Generation: p.Writer.Generation}
	}
	if p.First > writer.Applied+1 {
		return refuse(fault.ErrCorrupt, "stream %q: appends %d to %d of write-ahead log %d are missing",
			p.Stream, writer.Applied+1, p.First-1, p.Writer.Generation)
	}

	s := t.stream(p.Stream)
	block, claims := backend.BlockRef{Bytes: p.Bytes, Contents: p.Contents}, newPendingClaims(t.db, p.Stream)
	position, record := p.First, 0
	for _, run := range p.Runs {
		dropped := 0
		if position <= writer.Applied {
			dropped = int(min(writer.Applied-position+1, uint64(run.Appends)))
		} else if run.Claim != nil {
			if stored, err := t.judge(claims, *run.Claim, position, s.Next+uint64(block.Records), p.Decided); err != nil {
				return err
			} else if !stored {
				dropped = 1
			}
		}
		if dropped*run.Records > 0 {
			block.Dropped = append(block.Dropped, backend.Span{Start: record, End: record + dropped*run.Records})
		}
		block.Records += (run.Appends - dropped) * run.Records
		position += uint64(run.Appends)
		record += run.Appends * run.Records
	}
	if position-1 <= writer.Applied {
		answer := writer.Recall(position - 1)
		t.result = Result{Verdicts: answer.Verdicts, Receipt: answer.Receipt}
		t.purgeIfAfter(answer.Index)
		return nil
	}
	t.result.Receipt.Offsets = []uint64{s.Next}
	writer.Applied, writer.Verdicts = position-1, t.result.Verdicts
	if p.Answered != nil {
		writer.Remember(t.answer(writer.Applied), *p.Answered)
	}
	t.batch.Set(writerKey, wire.Encode(writer))

	// Appends that were all refused make no stream, though they did in format version 1.
	if !p.Joins || len(t.result.Verdicts) < int(position-p.First) {
		t.streams[p.Stream] = s
	}
	if block.Records > 0 {
		err = t.keepBlock(p, block)
	}
	claims.save(t.batch, t.header.Age) // which the block has moved on
	return err
}

func (t *transaction) judge(claims *pendingClaims, claim backend.Claim, position, offset uint64, decided bool) (stored bool, err error) {
	if !decided {
		at, err := claims.position(claim)
		if err != nil {
			return false, err
		}
		at.Next = offset
		if duplicate, refusal := claim.Judge(at); duplicate || refusal != nil {
			t.result.Verdicts = append(t.result.Verdicts, table.Verdict{Position: position, Refusal: refusal})
			return false, nil
		}
	}
	claims.advance(claim)
	return true, nil
}

func (t *transaction) keepBlock(p *Put, ref backend.BlockRef) error {
	if len(ref.Dropped) > 0 {
		block, err := blocks.Decode(t.command.Block)
		if err != nil {
			return err
		}
		ref.Bytes = 0
		for record := range ref.Kept(block).All() {
			ref.Bytes += len(record)
		}
	}
	t.keepPayload(&ref)
	t.addBlock(p.Stream, ref, p.Joins)
	return nil
}

// pendingClaims lays the claims of one block over the stored ones.
type pendingClaims struct {
	db        kv.Reader
	stream    string
	sequences map[string]uint64
	cursors   map[string][]byte
}

func newPendingClaims(db kv.Reader, stream string) *pendingClaims {
	return &pendingClaims{db: db, stream: stream, sequences: map[string]uint64{}, cursors: map[string][]byte{}}
}

func (p *pendingClaims) position(c backend.Claim) (backend.Position, error) {
	at, err := loadPosition(p.db, p.stream, c.Producer, c.Source)
	if sequence, ok := p.sequences[c.Producer]; ok {
		at.Sequence = sequence
	}
	if cursor, ok := p.cursors[c.Source]; ok {
		at.Cursor = cursor
	}
	return at, err
}

func (p *pendingClaims) advance(c backend.Claim) {
	if c.Producer != "" {
		p.sequences[c.Producer] = c.Sequence
	}
	if c.Source != "" {
		p.cursors[c.Source] = c.To
	}
}

func (p *pendingClaims) save(batch *kv.Batch, age int64) {
	for name, sequence := range p.sequences {
		batch.Set(table.In(table.Producer, p.stream).Text(name), wire.Encode(table.ProducerRow{Sequence: sequence, SeenAge: age}))
	}
	for source, cursor := range p.cursors {
		batch.Set(table.In(table.Cursor, p.stream).Text(source), cursor)
	}
}

func loadPosition(db kv.Reader, stream, producerName, source string) (at backend.Position, err error) {
	if producerName != "" {
		p, _, err := table.Load[table.ProducerRow](db, table.In(table.Producer, stream).Text(producerName))
		if err != nil {
			return at, err
		}
		at.Sequence = p.Sequence
	}
	if source != "" {
		at.Cursor, _, err = db.Get(table.In(table.Cursor, stream).Text(source))
	}
	return at, err
}

func (t *transaction) expireProducers() error {
	t.header.ExpiredAge = t.header.Age
	all := table.In(table.Producer)
	return table.Each(t.db, all, all.End(), func(k table.Key, p table.ProducerRow) bool {
		if t.header.Age-p.SeenAge > backend.ProducerLifetime.Milliseconds() {
			t.batch.Delete(k)
		}
		return true
	})
}

// AddGap ends a stream with a Lost block, which stands for a writer's appends up
// to a position. It is for the repair of a store that is in no cluster.
func (m *Machine) AddGap(stream string, records int, w Writer, through uint64, stamp Stamp) error {
	return m.BetweenCommands(func() error {
		header := m.Header()
		t := m.begin(Entry{Index: header.Applied + 1}, header)
		t.command.Stamp = stamp
		defer t.batch.Discard()
		t.batch.Set(table.In(table.Writer, stream).Text(w.Node), wire.Encode(table.WriterRow{Generation: w.Generation, Applied: through}))
		t.addBlock(stream, backend.BlockRef{Records: records, Lost: true}, false)
		if err := t.commit(true); err != nil {
			return err
		}
		return m.loadSummary()
	})
}

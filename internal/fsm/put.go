package fsm

import (
	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/kv"
	"github.com/weir/weir/internal/wire"
)

// put stores those appends of a block that are new and whose claims hold.
func (t *transaction) put(p *Put) error {
	writerKey := keyIn(tableWriter, p.Stream).text(p.Writer.Node)
	writer, _, err := load[writerPosition](t.db, writerKey)
	switch {
	case err != nil:
		return err
	case p.Writer.Generation < writer.Generation:
		return nil // a late copy from a log that is applied in full
	case p.Writer.Generation > writer.Generation:
		writer = writerPosition{Generation: p.Writer.Generation}
	}
	if p.First > writer.Applied+1 {
		return refuse(fault.ErrCorrupt, "stream %q: appends %d to %d of write-ahead log %d are missing",
			p.Stream, writer.Applied+1, p.First-1, p.Writer.Generation)
	}

	block := BlockRef{Bytes: p.Bytes}
	claims := ledger{db: t.db, stream: p.Stream, sequences: map[string]uint64{}, cursors: map[string][]byte{}}
	position, record := p.First, 0
	for _, run := range p.Runs {
		dropped := 0
		if position <= writer.Applied {
			dropped = int(min(writer.Applied-position+1, uint64(run.Appends)))
		} else if run.Claim != nil {
			if stored, err := t.judge(&claims, *run.Claim, position, p.Decided); err != nil {
				return err
			} else if !stored {
				dropped = 1
			}
		}
		if dropped*run.Records > 0 {
			block.Dropped = append(block.Dropped, Span{Start: record, End: record + dropped*run.Records})
		}
		block.Records += (run.Appends - dropped) * run.Records
		position += uint64(run.Appends)
		record += run.Appends * run.Records
	}
	if position-1 <= writer.Applied {
		t.result.Verdicts = writer.Verdicts
		return nil
	}
	writer.Applied, writer.Verdicts = position-1, t.result.Verdicts
	t.batch.Set(writerKey, wire.Encode(writer))

	if block.Records > 0 {
		err = t.keepBlock(p.Stream, block)
	} else {
		err = t.updateStream(p.Stream, func(*Stream) {})
	}
	claims.save(t.batch, t.header.Age)
	return err
}

func (t *transaction) judge(claims *ledger, claim Claim, position uint64, decided bool) (stored bool, err error) {
	if !decided {
		at, err := claims.position(claim)
		if err != nil {
			return false, err
		}
		if duplicate, refusal := claim.Judge(at); duplicate || refusal != nil {
			t.result.Verdicts = append(t.result.Verdicts, Verdict{Position: position, Refusal: refusal})
			return false, nil
		}
	}
	claims.advance(claim)
	return true, nil
}

func (t *transaction) keepBlock(stream string, ref BlockRef) error {
	if len(ref.Dropped) > 0 {
		block, err := blocks.Decode(t.command.Block)
		if err != nil {
			return err
		}
		ref.Bytes = 0
		for record := range ref.Kept(block) {
			ref.Bytes += len(record)
		}
	}
	t.keepPayload(&ref)
	return t.addBlock(stream, ref)
}

// A ledger lays the claims of one block over the stored ones.
type ledger struct {
	db        kv.Reader
	stream    string
	sequences map[string]uint64
	cursors   map[string][]byte
}

func (l *ledger) position(c Claim) (Position, error) {
	at, err := loadPosition(l.db, l.stream, c.Producer, c.Source)
	if sequence, ok := l.sequences[c.Producer]; ok {
		at.Sequence = sequence
	}
	if cursor, ok := l.cursors[c.Source]; ok {
		at.Cursor = cursor
	}
	return at, err
}

func (l *ledger) advance(c Claim) {
	if c.Producer != "" {
		l.sequences[c.Producer] = c.Sequence
	}
	if c.Source != "" {
		l.cursors[c.Source] = c.To
	}
}

func (l *ledger) save(batch *kv.Batch, age int64) {
	for name, sequence := range l.sequences {
		batch.Set(keyIn(tableProducer, l.stream).text(name), wire.Encode(producer{Sequence: sequence, SeenAge: age}))
	}
	for source, cursor := range l.cursors {
		batch.Set(keyIn(tableCursor, l.stream).text(source), cursor)
	}
}

func loadPosition(db kv.Reader, stream, producerName, source string) (at Position, err error) {
	if producerName != "" {
		p, _, err := load[producer](db, keyIn(tableProducer, stream).text(producerName))
		if err != nil {
			return at, err
		}
		at.Sequence = p.Sequence
	}
	if source != "" {
		at.Cursor, _, err = db.Get(keyIn(tableCursor, stream).text(source))
	}
	return at, err
}

func (t *transaction) expireProducers() error {
	t.header.ExpiredAge = t.header.Age
	all := keyIn(tableProducer)
	return each(t.db, all, all.end(), func(k key, p producer) bool {
		if t.header.Age-p.SeenAge > ProducerLifetime.Milliseconds() {
			t.batch.Delete(k)
		}
		return true
	})
}

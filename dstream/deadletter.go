package dstream

import (
	"encoding/json"
	"errors"
	"time"
)

// deadLetterOutput cannot clash with a user's output, whose name has no '#'.
const deadLetterOutput = "#dead-letters"

// maxLetterField keeps a letter, even with every byte escaped, within the
// limit of a record. Its stream and offset still lead to the whole input.
const maxLetterField = 256 << 10

// A deadLetter is a record of the stream that Options.DeadLetters names.
type deadLetter struct {
	Job      string    `json:"job"`
	Operator string    `json:"operator"`
	Batch    time.Time `json:"batch"`
	Error    string    `json:"error"`
	Record   string    `json:"record"`
	Stream   string    `json:"stream,omitempty"`
	Offset   *uint64   `json:"offset,omitempty"`
}

func newDeadLetter(t *task, label, record string, err error) deadLetter {
	cause := err.Error()
	if p, isPanic := errors.AsType[*panicError](err); isPanic {
		cause = p.summary()
	}
	letter := deadLetter{
		Job: t.batch.job, Operator: label, Batch: t.batch.Time, Stream: t.stream,
		Error: cause[:min(len(cause), maxLetterField)], Record: record[:min(len(record), maxLetterField)],
	}
	if t.stream != "" {
		letter.Offset = new(t.offset)
	}
	return letter
}

// sendLetters writes the batch's dead letters, to be committed with it.
func sendLetters(b *batch, to *outlet[[]byte]) (err error) {
	rows := make([][]byte, len(b.letters))
	for i, letter := range b.letters {
		if rows[i], err = json.Marshal(letter); err != nil {
			return err
		}
	}
	return to.write(b, rows)
}

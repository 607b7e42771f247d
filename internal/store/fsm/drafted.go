package fsm

import (
	"bytes"
	"iter"

	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/store/table"
)

// drafted reads the State table with the Draft table laid over it.
type drafted struct{ db kv.Reader }

func (d drafted) GetMany(keys [][]byte) ([][]byte, error) {
	asked := make([][]byte, len(keys))
	for i, k := range keys {
		asked[i] = table.Rekey(make([]byte, 0, len(k)), table.Draft, k)
	}
	values, err := d.db.GetMany(asked)
	if err != nil {
		return nil, err
	}
	var places []int
	asked = asked[:0]
	for i, row := range values {
		if values[i] = table.DraftValue(row); row == nil {
			asked, places = append(asked, keys[i]), append(places, i)
		}
	}
	if len(asked) == 0 {
		return values, nil
	}
	beneath, err := d.db.GetMany(asked)
	for i, value := range beneath {
		values[places[i]] = value
	}
	return values, err
}

// Scan steps through both tables together, so it reads no further than visit asks.
func (d drafted) Scan(lower, upper []byte, visit func(k, value []byte) (bool, error)) error {
	var failure error
	next, stop := iter.Pull2(func(yield func(k, value []byte) bool) {
		var k []byte
		failure = d.db.Scan(table.Rekey(nil, table.Draft, lower), table.Rekey(nil, table.Draft, upper), func(draft, row []byte) (bool, error) {
			k = table.Rekey(k, table.State, draft)
			return yield(k, table.DraftValue(row)), nil
		})
	})
	defer stop()
	draftKey, draftValue, pending := next()
	more := true
	// visitDraft visits the draft up to and including a key, and says if it has that.
	visitDraft := func(through []byte) (found bool, err error) {
		for ; pending && bytes.Compare(draftKey, through) <= 0; draftKey, draftValue, pending = next() {
			if found = bytes.Equal(draftKey, through); draftValue == nil {
				continue
			}
			if more, err = visit(draftKey, draftValue); err != nil || !more {
				return found, err
			}
		}
		return found, failure
	}
	err := d.db.Scan(lower, upper, func(k, value []byte) (bool, error) {
		hidden, err := visitDraft(k)
		if err == nil && more && !hidden {
			more, err = visit(k, value)
		}
		return more, err
	})
	if err == nil && more {
		_, err = visitDraft(upper)
	}
	return err
}

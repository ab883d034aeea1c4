package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2"
)

// ledgerKey is a key into which every batch merges its own number. The merged entries add up
// to a tally. The tally reveals a batch that is missing from the middle, as happens when a log
// or the record of a flush is lost. Pebble's own sequence numbers do not reveal that.
const ledgerKey = "ledger"

const tallySize = 16

// A tally says how many batches there are, and the highest of their numbers.
type tally struct{ count, last uint64 }

var ledgerMerger = &pebble.Merger{
	Name: "skein.ledger",
	Merge: func(_, value []byte) (pebble.ValueMerger, error) {
		t := new(tally)
		return t, t.MergeNewer(value)
	},
}

func (t *tally) MergeNewer(value []byte) error {
	if len(value) != tallySize {
		return errors.New("the ledger has a malformed entry")
	}
	t.count += binary.BigEndian.Uint64(value)
	t.last = max(t.last, binary.BigEndian.Uint64(value[8:]))
	return nil
}

func (t *tally) MergeOlder(value []byte) error { return t.MergeNewer(value) }

func (t *tally) Finish(bool) ([]byte, io.Closer, error) { return t.append(nil), nil, nil }

func (t *tally) append(b []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, t.count), t.last)
}

// enterInLedger adds the ledger's entry to a batch that is not empty. The first batch has the
// number 1.
func (b *Batch) enterInLedger(number uint64) {
	b.count++
	b.data = append(grow(b.data, 3+len(ledgerKey)+tallySize), byte(pebble.InternalKeyKindMerge), byte(len(ledgerKey)))
	b.data = append(append(b.data, ledgerKey...), tallySize)
	b.data = (&tally{count: 1, last: number}).append(b.data)
}

// auditLedger checks that db holds a prefix of the batches, and that the prefix includes every
// synced batch. It returns the number of the last batch.
func auditLedger(db *pebble.DB, synced uint64) (uint64, error) {
	var t tally
	value, held, err := db.Get([]byte(ledgerKey))
	if err == nil {
		err = errors.Join(t.MergeNewer(value), held.Close())
	} else if errors.Is(err, pebble.ErrNotFound) {
		err = nil
	}
	if want := max(t.last, synced); err == nil && t.count != want {
		err = fmt.Errorf("%d batches were written, and %d are there", want, t.count)
	}
	return t.last, err
}

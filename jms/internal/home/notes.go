package home

import (
	"bytes"

	"github.com/skeinmq/skein/jms/internal/schema"
)

// Note stores a small value for the node under a name, or deletes the name if value is nil. The
// change reaches the disk with the next sync.
func (h *Home) Note(name string, value []byte) {
	_ = h.turn(func() { // a failure has gone to Config.Failed
		if key := schema.NoteKeys.NameKey(name); value == nil {
			h.main.txn.Delete(key, 0)
		} else {
			h.main.txn.Set(key, value)
		}
		h.main.requireSync()
	})
}

// Notes returns all the values that Note has stored.
func (h *Home) Notes() (values [][]byte, err error) {
	err = h.turn(func() {
		schema.ScanKind(h.main.txn, schema.NoteKeys, func(_, value []byte) { values = append(values, bytes.Clone(value)) })
	})
	return values, err
}

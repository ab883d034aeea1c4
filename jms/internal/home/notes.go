package home

import "bytes"

// Note keeps a small value for the node, or deletes it if value is nil. It
// reaches the disk with the next sync.
func (h *Home) Note(name string, value []byte) {
	_ = h.turn(func() { // a failure has gone to Config.Failed
		if key := nameKey(noteKeys, name); value == nil {
			h.main.batch.Delete(key)
		} else {
			h.main.batch.Set(key, value)
		}
		h.main.promise()
	})
}

// Notes returns the values that Note has kept.
func (h *Home) Notes() (values [][]byte, err error) {
	err = h.turn(func() {
		h.main.scanAll(noteKeys, func(_, value []byte) { values = append(values, bytes.Clone(value)) })
	})
	return values, err
}

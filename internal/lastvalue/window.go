package lastvalue

import "encoding/binary"

// A Window bounds how many messages may be on their way to a subscriber's application,
// wherever they wait: in either side's queue, or in the system's buffers. The subscriber sends
// a receipt for each quarter of the window. A Window of size zero bounds nothing.
type Window struct {
	size           uint64
	sent, received uint64
	// quota is how many messages the cursor may add before the next receipt. The quota leaves
	// half of the window to live updates, but is never zero, so that live updates cannot
	// starve the cursor.
	quota uint64
}

// NewWindow returns a window in which nothing has been sent.
func NewWindow(size int) Window {
	w := Window{size: uint64(size)}
	w.Receive(0)
	return w
}

// Full reports whether a live update must wait, or be deferred.
func (w *Window) Full() bool { return w.size > 0 && w.sent-w.received >= w.size }

// HasQuota reports whether the cursor may add a message. If not, a receipt is due.
func (w *Window) HasQuota() bool { return w.size == 0 || w.quota > 0 && !w.Full() }

// SendLive counts a live update.
func (w *Window) SendLive() { w.sent++ }

// SendQuota counts a message from the cursor.
func (w *Window) SendQuota() {
	w.sent++
	w.quota -= min(w.quota, 1)
}

// Receive takes a receipt for the first count messages.
func (w *Window) Receive(count uint64) {
	w.received = min(max(count, w.received), w.sent)
	half := w.size / 2
	w.quota = max(half-min(half, w.sent-w.received), w.size/8, 1)
}

// ReceiptDue reports whether a subscriber with a window of the given size must send a
// receipt, when it has taken so many messages since the last.
func ReceiptDue(size int, taken uint64) bool { return size > 0 && taken >= max(uint64(size)/4, 1) }

const (
	kindReceipt = 'R'
	receiptSize = 9
)

// Receipt returns the one frame of a receipt for the first count messages.
func Receipt(count uint64) []byte { return binary.BigEndian.AppendUint64([]byte{kindReceipt}, count) }

// ParseReceipt reports false unless frame is a receipt.
func ParseReceipt(frame []byte) (count uint64, ok bool) {
	if len(frame) != receiptSize || frame[0] != kindReceipt {
		return 0, false
	}
	return binary.BigEndian.Uint64(frame[1:]), true
}

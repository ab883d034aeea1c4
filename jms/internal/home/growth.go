package home

// A retry or a dead letter does not write its body again, but its record grows: by
// a key, or by a reason and an origin. Millions of small messages could so take more
// than the disk's margin, and leave a node that cannot open. So once a part of the
// margin is gone, messages stay where they are. A rejected message waits in its
// lease, one that is out of deliveries goes on being delivered, and one that has
// expired is passed over. All of them can still be acknowledged or purged.

// retryGrowth is about the most bytes that a retry adds to the store.
const retryGrowth = 64

// canGrow reports whether a record of b may grow by so many bytes: the disk has room,
// or it could spare that much for every message.
func (b *buffer) canGrow(bytes int) bool {
	room := b.storage.txn.Room()
	return room.Draining >= 0 || int64(b.storage.backlogs.Len())*int64(bytes) <= room.Spare
}

// canDeadLetter is canGrow for a dead letter with a reason.
func (b *buffer) canDeadLetter(reason string) bool {
	return b.canGrow(retryGrowth + len(reason) + 2*len(b.Name))
}

// canExpire reports whether expire may be called.
func (b *buffer) canExpire() bool { return !b.KeepExpired || b.canDeadLetter(expiredReason) }

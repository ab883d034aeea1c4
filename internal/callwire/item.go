package callwire

// An item of a stream is an envelope, sent as [id, envelope]. A large one is cut
// into parts, so that other calls' messages can go between them. Each part but
// the last is sent as [id, part, More].
const (
	// MaxPart bounds the bytes of a part.
	MaxPart = 64 << 10
	// More is the frame that follows a part which is not the last of its item.
	More = "+"
	// Window is the credit that a server starts with. The server gives a caller the same
	// amount once the handler has started.
	Window = 256 << 10
	// TypeEnd is the type of the item with which a caller ends its stream.
	TypeEnd = "end"
)

// Cost returns the credit that a part takes. That is more than the part's size, since to hold
// a part takes more memory than its size.
func Cost(part []byte) int { return len(part) + 16 }

// ParsePart reports false if frames are not a part of an item.
func ParsePart(frames [][]byte) (id uint32, part []byte, ok bool) {
	if len(frames) != 2 && (len(frames) != 3 || string(frames[2]) != More) || len(frames[1]) == 0 {
		return 0, nil, false
	}
	id, ok = ParseID(frames[0])
	return id, frames[1], ok
}

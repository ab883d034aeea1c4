package wire

// BackupWindow is the most pieces of one backup that may be asked for and not yet answered.
const BackupWindow = 8

// BackupOp has the fields of a Backup operation. The operation's Stream names the backup. The
// reply has the piece as its one payload, and has More set unless the piece ends the file.
type BackupOp struct {
	// Piece is the number of the piece that is asked for. Pieces are asked for in order, and
	// the request for piece 0 starts the backup.
	Piece uint64 `msgpack:"piece,omitempty"`
	// Cancel ends the backup, and asks for no piece.
	Cancel bool `msgpack:"cancel,omitempty"`
}

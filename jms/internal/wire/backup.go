package wire

// BackupOp has the fields of a Backup and of its reply.
type BackupOp struct{}

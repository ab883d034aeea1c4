package config

// KeyFiles are files or directories of keys, users, passwords or certificates, which a
// program reads itself. See [Options].
type KeyFiles struct {
	Paths []string
	// Kind says what the files hold, if that is a list of keys or users. A reload then names
	// the entries that were added to the list or removed from it.
	Kind KeyFileKind
}

// A KeyFileKind says what some [KeyFiles] hold. The zero value is for any other contents, such
// as a certificate or a secret key.
type KeyFileKind int

// The kinds of list. If the users of the program's own Authorize come from lists of the kinds
// CurveAllow or PlainUsers, an access rule whose user is on no list draws a warning.
const (
	// CurveAllow is the public keys that a CURVE server admits, as in curve_allow.
	CurveAllow KeyFileKind = iota + 1
	// CurveServers is the public keys that a CURVE client trusts, as in curve_server_file.
	CurveServers
	// PlainUsers is the user:password lines of a PLAIN server, as in plain_users_file.
	PlainUsers
)

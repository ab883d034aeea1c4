package link

// Identity returns whom the peer was authenticated as, and where it is.
func (l *Link) Identity() (user, address string) { return l.User(), l.Address }

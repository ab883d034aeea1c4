package jms

import "github.com/skeinmq/skein/jms/internal/wire"

// The names of the message properties that have a meaning to a node.
const (
	// GroupID names the message group that a message belongs to, such as its customer. See
	// [QueueConfig.Ordered].
	GroupID = wire.GroupProperty
	// UserID names the user who sent a message. See [Config.SetUserID].
	UserID = wire.UserProperty
)

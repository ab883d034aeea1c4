package jms

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADenialNamesTheUserThatTheNodeSaw(t *testing.T) {
	n, err := Open(Config{Authorize: func(Access) error { return errors.New("no") }})
	require.NoError(t, err)
	defer n.Close()
	err = n.Authorize(Access{Action: ActionAdminister, User: "Ops\x1b[2J"})
	assert.ErrorIs(t, err, ErrDenied)
	assert.ErrorContains(t, err, `not allowed to administer: no (the user is "Ops\x1b[2J")`)
}

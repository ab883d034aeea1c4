package backup

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/internal/schema"
)

func TestAFileTellsOfPurgedMessagesThatWereNotErasedInTime(t *testing.T) {
	var c Contents
	require.NoError(t, c.count(schema.BodyKeys, nil))
	assert.False(t, c.HasPurged)
	require.NoError(t, c.count(schema.TrashKeys, nil))
	assert.True(t, c.HasPurged)
}

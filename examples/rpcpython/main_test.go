package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// The tests of client.py itself are in internal/interop.
func TestTheDemonstrationRuns(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var out strings.Builder
	require.NoError(t, run(ctx, testenv.Python(t, "zmq", "msgpack"), &out))
	assert.Equal(t, `750 cents in EUR
not_found: we have no soup {'shop.InStock': ['tea']}
tea is at 250
tea is at 251
tea is at 252
together: 1750
one by one: 250 500 1000
`, out.String())
}

package duplex

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestConnectionWithoutHalfCloseEndsOnceThePeerIsQuiet(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		near, far := net.Pipe()
		c := Adapt(near)
		assert.False(t, CanHalfClose(c))
		require.NoError(t, c.CloseWrite())
		_, err := c.Write([]byte("x"))
		assert.Error(t, err)

		peer := make(chan error)
		go func() {
			for range 5 {
				_, _ = far.Write([]byte("x"))
				time.Sleep(quietTime / 2)
			}
			_, err := io.ReadAll(far)
			peer <- err
		}()
		time.Sleep(3 * quietTime) // does not count, as nobody reads
		got, err := io.ReadAll(c)
		require.NoError(t, err)
		assert.Equal(t, "xxxxx", string(got))
		assert.NoError(t, <-peer)
		assert.NoError(t, c.Close())
	})
}

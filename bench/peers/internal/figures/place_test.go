package figures

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWriteChangesOnlyWhatIsBetweenTheMarkers(t *testing.T) {
	place := Place{Docs: t.TempDir(), Name: "some"}
	begin, end := place.Markers()
	require.NoError(t, os.WriteFile(place.Page(), []byte("above\n"+begin+"old"+end+"\nbelow\n"), 0o600))
	for range 2 {
		require.NoError(t, place.Write("new $1\n"))
		page, err := os.ReadFile(place.Page())
		require.NoError(t, err)
		assert.Equal(t, "above\n"+begin+"\n\nnew $1\n\n"+end+"\nbelow\n", string(page))
	}
}

func TestAPageWithoutOnePairOfMarkersIsRefused(t *testing.T) {
	place := Place{Docs: t.TempDir(), Name: "some"}
	begin, end := place.Markers()
	for _, page := range []string{"", begin, end, end + begin, begin + end + end} {
		require.NoError(t, os.WriteFile(place.Page(), []byte(page), 0o600))
		assert.ErrorContains(t, place.Check(), begin, "%q", page)
	}
}

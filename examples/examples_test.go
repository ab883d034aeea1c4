package examples

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	// The examples are built by another process. This import tells the test
	// cache that they depend on the library.
	_ "github.com/skeinmq/skein/pattern"
)

var outputs = map[string]string{
	"pipeline":     "ALPACA COTTON FLAX MOHAIR SILK WOOL\n",
	"pubsub":       "prices.eu.gold 2210.50\nprices.eu.silver 26.35\n",
	"reqrep":       "hello -> HELLO\nworld -> WORLD\n",
	"routerdealer": "tea for ada\ntoast for ada\ncoffee for grace\n",
}

func TestEveryExamplePrintsItsOutputAndExits(t *testing.T) {
	bin := t.TempDir()
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", bin, "./...").CombinedOutput()
	require.NoError(t, err, "%s", out)
	programs, err := os.ReadDir(bin)
	require.NoError(t, err)
	require.Len(t, programs, len(outputs), "every example needs an entry in outputs")

	for name, want := range outputs {
		t.Run(name, func(t *testing.T) {
			require.FileExists(t, filepath.Join(name, "main.go"))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var stderr strings.Builder
			cmd := exec.CommandContext(ctx, filepath.Join(bin, name))
			cmd.Stderr = &stderr
			got, err := cmd.Output()
			require.NoError(t, err, "%s", &stderr)
			assert.Equal(t, want, string(got))
			assert.Empty(t, stderr.String())
		})
	}
}

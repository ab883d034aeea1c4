package promise

import (
	"os"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

// Skein and all that it imports are checked from source, which takes a small part
// of the time that compiling them for each system would.
func TestTheCodeTypeChecksForMacOSAndWindows(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	for _, system := range []string{"darwin", "windows"} {
		t.Run(system, func(t *testing.T) {
			roots, err := packages.Load(&packages.Config{
				Context: t.Context(),
				Mode:    packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedSyntax | packages.NeedTypes,
				Env:     append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system),
			}, module+"...")
			require.NoError(t, err)
			require.NotEmpty(t, roots)
			for pkg := range packages.Postorder(roots) {
				assert.Empty(t, pkg.Errors, pkg.PkgPath)
			}
		})
	}
}

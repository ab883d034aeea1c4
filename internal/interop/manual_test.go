package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestManualHasTheTestedMatrix(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "interop.md"))
	require.NoError(t, err)

	const header = "| Peer | Transport |"
	_, table, _ := strings.Cut(strings.ReplaceAll(string(page), "\r\n", "\n"), header)
	table, _, _ = strings.Cut(table, "\n\n")

	var tested strings.Builder
	for _, r := range roles {
		fmt.Fprintf(&tested, " %s |", r)
	}
	fmt.Fprint(&tested, "\n|", strings.Repeat("---|", 2+len(roles)))
	for _, lib := range libraries {
		for _, transport := range lib.transports {
			fmt.Fprintf(&tested, "\n| %s | `%s` |", lib.name, transport)
			for _, r := range roles {
				fmt.Fprintf(&tested, " %s |", cell(lib.sides(r)))
			}
		}
	}
	require.Equal(t, header+tested.String(), header+table)
}

func cell(sides []side) string {
	switch len(sides) {
	case 0:
		return "–"
	case 1:
		return "if Skein " + string(sides[0])
	}
	return "yes"
}

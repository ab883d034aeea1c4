package wire

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

func inspectingPage(t *testing.T) string {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "inspecting.md"))
	require.NoError(t, err)
	return string(page)
}

func TestTheManualExplainsEveryQueueThatANodeMakes(t *testing.T) {
	explained := map[string]QueueKind{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(~[a-z]+[/.])[^`]*` \\| `([^`]+)` \\|").FindAllStringSubmatch(inspectingPage(t), -1) {
		explained[row[1]] = QueueKind(row[2])
	}
	assert.Equal(t, OwnQueues, explained)
}

func TestTheManualExplainsEveryStateOfAMessage(t *testing.T) {
	page := inspectingPage(t)
	for _, state := range States() {
		assert.Contains(t, page, "\n| `"+string(state)+"` |")
	}
}

func FuzzCleanListed(f *testing.F) {
	long := strings.Repeat("x", MaxName)
	for _, seed := range []string{"queue:q", " Queue: ~durable/" + long + "/é ", "topic:~outbox/" + long, "queue:~lane/h/\x1b" + long, "~tmp."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		clean, err := CleanListed(text)
		if usual, usualErr := Clean(text); usualErr == nil {
			require.Equal(t, usual, clean)
		}
		if err == nil {
			require.False(t, strings.ContainsFunc(clean, unprintable))
			again, err := CleanListed(clean)
			require.NoError(t, err)
			require.Equal(t, clean, again)
		}
	})
}

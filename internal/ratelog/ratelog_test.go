package ratelog

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestAFloodGivesOneWarningForEachIntervalWithTheTotal(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var text strings.Builder
		var limiter Limiter
		log := slog.New(slog.NewTextHandler(&text, nil))
		for range 150 {
			limiter.Warn(log, "refused")
			time.Sleep(interval / 100)
		}
		lines := strings.Split(strings.TrimSpace(text.String()), "\n")
		require.Len(t, lines, 2)
		assert.Contains(t, lines[1], "level=WARN msg=refused total=101")
	})
}

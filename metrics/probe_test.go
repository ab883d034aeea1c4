package metrics

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

func TestAProbeGivesItsCauseAsOneLineOfPlainText(t *testing.T) {
	page := httptest.NewRecorder()
	probe(func(context.Context) error { return errors.New("<b>one</b>\r\ntwo") }).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
	assert.Equal(t, http.StatusServiceUnavailable, page.Code)
	assert.Equal(t, "<b>one</b> two\n", page.Body.String())
	assert.Equal(t, "text/plain; charset=utf-8", page.Header().Get("Content-Type"))
}

func TestOnlyANodeWithADirectoryHasMetricsOfADisk(t *testing.T) {
	assert.NotContains(t, scrape(t, Node(open(t, jms.Config{}))), "skein_disk_full")

	n := open(t, jms.Config{Dir: t.TempDir(), Resources: jms.Resources{Queues: map[string]jms.QueueConfig{"q": {}}}})
	require.NoError(t, n.Send(t.Context(), jms.Queue("q"), codec.Text("tea")))
	got := scrape(t, Node(n))
	assert.Positive(t, got["skein_disk_used_bytes"])
	assert.Positive(t, got["skein_disk_sync_seconds"])
	assert.Less(t, got["skein_disk_room_bytes"], got["skein_disk_free_bytes"])
	assert.LessOrEqual(t, got["skein_disk_free_bytes"], got["skein_disk_size_bytes"])
}

func TestSyncTimesAreAHistogram(t *testing.T) {
	stats := jms.Stats{Disk: &jms.DiskStats{Syncs: jms.SyncStats{Count: 3, Seconds: 2.5, Buckets: []jms.SyncBucket{{Seconds: 0.1, Count: 1}, {Seconds: 1, Count: 2}}}}}
	expect(t, replay(&stats), "skein_disk_sync_seconds", `# HELP skein_disk_sync_seconds Time of the syncs that confirms wait for: the store's, or those of a replica's log.
# TYPE skein_disk_sync_seconds histogram
skein_disk_sync_seconds_bucket{node="n",le="0.1"} 1
skein_disk_sync_seconds_bucket{node="n",le="1"} 2
skein_disk_sync_seconds_bucket{node="n",le="+Inf"} 3
skein_disk_sync_seconds_sum{node="n"} 2.5
skein_disk_sync_seconds_count{node="n"} 3`)
}

package bench

import (
	"encoding/json"
	"io"
	"math"
	"runtime"
	"time"

	"github.com/skeinmq/skein/bench/internal/workload"
)

// Report holds the figures of a [Run].
type Report struct {
	server  string
	rows    []row
	skipped []skipped
	err     error // why the run stopped early
}

// document is a Report as JSON.
type document struct {
	Go      string    `json:"go"`
	OS      string    `json:"os"`
	Arch    string    `json:"arch"`
	CPUs    int       `json:"cpus"`
	Server  string    `json:"server,omitempty"`
	Rows    []row     `json:"rows"`
	Skipped []skipped `json:"skipped,omitempty"`
	Error   string    `json:"error,omitempty"`
}

// skipped is a pattern whose rows were left out.
type skipped struct {
	Pattern string `json:"pattern"`
	Reason  string `json:"reason"`
}

// row is one line of figures, in the form that scripts read.
type row struct {
	Pattern     string       `json:"pattern"`
	Transport   string       `json:"transport"`
	Size        int          `json:"size"`
	Envelope    bool         `json:"envelope"`
	Subscribers int          `json:"subscribers,omitempty"`
	InFlight    int          `json:"in_flight,omitempty"`
	Callers     int          `json:"callers,omitempty"`
	Messages    uint64       `json:"messages"`
	Seconds     float64      `json:"seconds"`
	Rate        float64      `json:"msgs_per_s"`
	Megabytes   float64      `json:"mb_per_s"`
	RoundTrip   *percentiles `json:"round_trip_us,omitempty"`
}

// percentiles are in microseconds.
type percentiles struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99_9"`
	Max  float64 `json:"max"`
}

func newRow(w workload.Workload, res workload.Result) row {
	// A coarse clock can see no time pass in a short row, and JSON has no infinity.
	seconds := max(res.Elapsed, time.Nanosecond).Seconds()
	rate := float64(res.Messages) / seconds
	r := row{
		Pattern: w.Pattern, Transport: w.Transport, Size: w.Size, Envelope: w.Envelope,
		Subscribers: w.Subscribers, InFlight: w.InFlight, Callers: w.Callers,
		Messages: res.Messages, Seconds: seconds,
		Rate: math.Round(rate*100) / 100, Megabytes: math.Round(rate*float64(w.Size)) / 1e6,
	}
	if h := res.RoundTrips; h != nil {
		at := func(q float64) float64 { return float64(h.Quantile(q)) / float64(time.Microsecond) }
		r.RoundTrip = &percentiles{P50: at(0.5), P90: at(0.9), P99: at(0.99), P999: at(0.999), Max: at(1)}
	}
	return r
}

// WriteJSON writes the report as one JSON object, which docs/bench.md
// describes.
func (r *Report) WriteJSON(w io.Writer) error {
	doc := document{
		Go: runtime.Version(), OS: runtime.GOOS, Arch: runtime.GOARCH, CPUs: runtime.GOMAXPROCS(0),
		Server: r.server, Rows: r.rows, Skipped: r.skipped,
	}
	if r.err != nil {
		doc.Error = r.err.Error()
	}
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(doc)
}

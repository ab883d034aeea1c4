package config

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// answerAt returns the status and the body that the server of metrics gives for a path.
func answerAt(t *testing.T, address, path string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+path, nil)
	require.NoError(t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return strconv.Itoa(response.StatusCode) + " " + string(body)
}

func TestProbesAreAnsweredFromBeforeTheNodeOpensUntilItHasClosed(t *testing.T) {
	var address string
	var answers []string
	probe := func() error { //nolint:unparam // it is a closer too
		answers = append(answers, answerAt(t, address, "/healthz")+answerAt(t, address, "/readyz"))
		return nil
	}
	usual := starters
	defer func() { starters = usual }()
	starters = slices.Insert(slices.Clone(usual), 1, func(s *Service, _ *File, _ *Options) error {
		address = s.addresses["metrics"]
		s.onClose(probe)
		return probe()
	})

	s := open(t, new(File), Options{Metrics: "127.0.0.1:0"})
	require.NoError(t, probe())
	s.onClose(probe)
	require.NoError(t, s.Close())
	assert.Equal(t, []string{
		"200 ok\n503 the node is starting\n",
		"200 ok\n200 ok\n",
		"200 ok\n503 the node is stopping\n",
		"503 the node is closed\n503 the node is stopping\n",
	}, answers)
}

func TestAServiceWhosePartHasStoppedIsNotHealthy(t *testing.T) {
	s, cause := open(t, new(File), Options{}), errors.New("cable cut")
	require.NoError(t, s.Healthy())
	s.run("bridge", func() error { return cause })
	<-s.Done()
	assert.ErrorIs(t, s.Healthy(), cause)
	assert.ErrorIs(t, s.Ready(t.Context()), cause)
}

func TestAServiceThatGossipsHasMetricsOfItsGroup(t *testing.T) {
	s := open(t, load(t, "discovery = {name = 'a', bind = '127.0.0.1:*'}"), Options{Metrics: "127.0.0.1:0"})
	assert.Contains(t, answerAt(t, s.Addresses()["metrics"], "/metrics"), `skein_gossip_member_up{member="a"} 1`)
}

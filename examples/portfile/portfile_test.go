package main

import (
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/transport"
	"github.com/skeinmq/skein/transport/transporttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestPortFileConforms(t *testing.T) {
	transporttest.Run(t, portFile{}, "portfile://"+filepath.Join(t.TempDir(), "port"))
}

func TestASecondServerCannotTakeTheFile(t *testing.T) {
	e := transport.Endpoint{Scheme: "portfile", Address: filepath.Join(t.TempDir(), "port")}
	l, err := portFile{}.Listen(e)
	require.NoError(t, err)
	defer l.Close()
	_, err = portFile{}.Listen(e)
	assert.ErrorIs(t, err, fs.ErrExist)
	assert.FileExists(t, e.Address)
}

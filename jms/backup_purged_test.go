package jms

import (
	"bytes"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
)

func TestABackupLacksTheMessagesThatWerePurgedOrDeletedJustBefore(t *testing.T) {
	home := startOn(t, pebbleOn(t, vfs.NewMem()), backupConfig(t))
	admin := home.Admin(home.ID())
	for _, remove := range []func() error{
		func() error { _, err := admin.Purge(soon(t), Queue("orders")); return err },
		func() error { return admin.Delete(soon(t), Queue("orders")) },
	} {
		session, err := home.NewSession(SessionConfig{Mode: Transacted})
		require.NoError(t, err)
		for range 20 { // many steps of erasing
			for range 1000 {
				require.NoError(t, session.Send(t.Context(), Queue("orders"), codec.Text("SECRET")))
			}
			require.NoError(t, session.Commit(soon(t)))
		}
		require.NoError(t, remove())
		var file bytes.Buffer
		info, err := admin.Backup(soon(t), &file, nil)
		require.NoError(t, err)
		assert.Zero(t, bytes.Count(file.Bytes(), []byte("SECRET")))
		assert.False(t, info.HasPurged)
	}
}

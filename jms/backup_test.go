package jms

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/storetest"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func backupConfig(t *testing.T) Config {
	return Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{}, "orders", "ballast"), Authorize: func(Access) error { return nil }}
}

// backupPair starts a home whose backup is larger than the pieces that may be under way.
func backupPair(t *testing.T) (home, client *Node) {
	home = startOn(t, pebbleOn(t, vfs.NewMem()), backupConfig(t))
	sendBallast(t, home)
	return home, join(t, home)
}

func sendBallast(t *testing.T, n *Node) {
	require.NoError(t, n.Send(soon(t), Queue("ballast"), codec.Bytes(make([]byte, 4<<20))))
}

func backUp(t *testing.T, a *Admin) []byte {
	t.Helper()
	var file bytes.Buffer
	_, err := a.Backup(soon(t), &file, nil)
	require.NoError(t, err)
	return file.Bytes()
}

func restoreTo(t *testing.T, fs vfs.FS, file []byte) vfs.FS {
	t.Helper()
	_, err := restoreOn(soon(t), fs, bytes.NewReader(file), "data", nil)
	require.NoError(t, err)
	return fs
}

func startRestored(t *testing.T, file []byte, cfg Config) *Node {
	t.Helper()
	return startOn(t, pebbleOn(t, restoreTo(t, vfs.NewMem(), file)), cfg)
}

// backUpAround calls meanwhile once the first piece has come, and takes no more until that returns.
func backUpAround(ctx context.Context, a *Admin, meanwhile func()) ([]byte, error) {
	var file bytes.Buffer
	var once sync.Once
	_, err := a.Backup(ctx, &file, func(BackupProgress) { once.Do(meanwhile) })
	return file.Bytes(), err
}

func openUploads(n *Node) int {
	time.Sleep(time.Second)
	n.server.uploads.mu.Lock()
	defer n.server.uploads.mu.Unlock()
	return len(n.server.uploads.open)
}

func TestABackupHasTheNodeAsItWasWhenThatBegan(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, client := backupPair(t)
		require.NoError(t, home.DeclareQueue("scratch", QueueConfig{Storage: Transient}))
		send(t, client, Queue("scratch"), "gone")
		send(t, client, orders, "tea", "milk")
		file, err := backUpAround(soon(t), client.Admin(home.ID()), func() {
			assert.Len(t, receiveAll(t, consume(t, client, orders, ConsumerConfig{})), 2)
			send(t, client, orders, "late")
		})
		require.NoError(t, err)

		var last BackupProgress
		info, err := CheckBackup(soon(t), bytes.NewReader(file), func(p BackupProgress) { last = p })
		require.NoError(t, err)
		assert.Equal(t, BackupInfo{Node: home.ID(), Time: info.Time, Queues: 2, Messages: 3, Bytes: int64(len(file))}, info)
		assert.InEpsilon(t, len(file), last.Total, 0.01)
		restored := startRestored(t, file, Config{})
		assert.Equal(t, home.ID(), restored.ID())
		assert.Equal(t, []string{"tea", "milk"}, browse(t, restored, orders))
		assert.Zero(t, queueStats(restored, "scratch"))
		assert.Zero(t, openUploads(home))
	})
}

// Each commit moves a message between two queues, so a mixed backup has one twice or not at all.
func TestABackupUnderLoadLiesBetweenTwoCommits(t *testing.T) {
	cfg := backupConfig(t)
	cfg.Resources = queues(QueueConfig{}, "orders", "done")
	home := startOn(t, pebbleOn(t, vfs.NewMem()), cfg)
	want := make([]string, 200)
	for i := range want {
		want[i] = fmt.Sprint(i)
	}
	send(t, home, orders, want...)
	session, err := home.NewSession(SessionConfig{Mode: Transacted})
	require.NoError(t, err)
	consumer, ctx := consume(t, session, orders, ConsumerConfig{}), within(t, 2*time.Minute)
	for moved := 0; moved < len(want); moved += 20 {
		var moving sync.WaitGroup
		moving.Go(func() {
			for _, text := range want[moved : moved+20] {
				_, err := consumer.Receive(ctx)
				assert.NoError(t, errors.Join(err, session.Send(ctx, Queue("done"), codec.Text(text)), session.Commit(ctx)))
			}
		})
		restored := startRestored(t, backUp(t, home.Admin(home.ID())), Config{})
		moving.Wait()
		done := browse(t, restored, Queue("done"))
		require.GreaterOrEqual(t, len(done), moved)
		require.Equal(t, want, append(done, browse(t, restored, orders)...))
		require.NoError(t, restored.Close())
	}
}

func TestANodeWithNoDirectoryRefusesABackup(t *testing.T) {
	n := start(t, Config{})
	_, err := n.Admin(n.ID()).Backup(soon(t), io.Discard, nil)
	assert.ErrorIs(t, err, ErrInvalid)
	assert.ErrorContains(t, err, "has no directory")
}

func TestABackupIsOnlyForOneWhoMayAdministerAndConsumeEverything(t *testing.T) {
	for _, denied := range []Access{
		{Action: ActionAdminister},
		{Action: ActionConsume, Destination: "queue:*"},
		{Action: ActionConsume, Destination: "topic:#"},
		{Action: ActionConsume, Destination: orders},
		{Action: ActionConsume, Destination: Topic("prices.tea")},
		{Action: ActionConsume, Destination: Queue("elsewhere")},
	} {
		testenv.Bubble(t, func(t *testing.T) {
			cfg := backupConfig(t)
			cfg.Resources.Topics, cfg.Resources.Subscriptions = topics("prices.#").Topics, []Subscription{{Name: "s", Topic: "prices.tea"}}
			cfg.Authorize = func(a Access) error {
				if a.Action == denied.Action && a.Destination == denied.Destination {
					return errors.New("no")
				}
				return nil
			}
			home := startOn(t, pebbleOn(t, vfs.NewMem()), cfg)
			require.NoError(t, home.Post(soon(t), Queue("elsewhere"), codec.Text("posted")))
			var file bytes.Buffer
			_, err := join(t, home).Admin(home.ID()).Backup(soon(t), &file, nil)
			assert.ErrorIs(t, err, ErrDenied)
			assert.ErrorContains(t, err, string(denied.Destination))
			assert.Zero(t, file.Len())
		})
	}
}

func TestABackupEndsWhenItsUserMayNoLongerConsume(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var revoked atomic.Bool
		cfg := backupConfig(t)
		cfg.Authorize = func(a Access) error {
			if a.Action == ActionConsume && revoked.Load() {
				return errors.New("no")
			}
			return nil
		}
		home := startOn(t, pebbleOn(t, vfs.NewMem()), cfg)
		sendBallast(t, home)
		_, err := backUpAround(soon(t), join(t, home).Admin(home.ID()), func() { revoked.Store(true) })
		assert.ErrorIs(t, err, ErrDenied)
	})
}

func TestANodeReleasesABackupThatItsClientHasLeft(t *testing.T) {
	for name, leave := range map[string]func(client *Node, cancel func()){
		"cancelled": func(_ *Node, cancel func()) { cancel() },
		"closed":    func(client *Node, _ func()) { _ = client.Close() },
		"stalled":   func(*Node, func()) { time.Sleep(uploadIdleTimeout + time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				home, client := backupPair(t)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				file, err := backUpAround(ctx, client.Admin(home.ID()), func() {
					require.Equal(t, 1, openUploads(home))
					leave(client, cancel)
				})
				require.Error(t, err)
				assert.NotErrorIs(t, err, ErrOutcomeUnknown)
				assert.Zero(t, openUploads(home))
				_, err = CheckBackup(soon(t), bytes.NewReader(file), nil)
				assert.ErrorContains(t, err, "truncated")
			})
		})
	}
}

func TestAThirdBackupAtOnceIsRefused(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, client := backupPair(t)
		admin := client.Admin(home.ID())
		_, err := backUpAround(soon(t), admin, func() {
			_, err := backUpAround(soon(t), admin, func() {
				_, err := admin.Backup(soon(t), io.Discard, nil)
				assert.ErrorIs(t, err, ErrInUse)
			})
			assert.NoError(t, err)
			backUp(t, admin)
		})
		assert.NoError(t, err)
	})
}

func TestCloseDoesNotWaitForABackup(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, client := backupPair(t)
		_, err := backUpAround(soon(t), client.Admin(home.ID()), func() {
			began := time.Now()
			assert.NoError(t, home.Close())
			assert.Less(t, time.Since(began), 2*gracePeriod)
		})
		assert.ErrorContains(t, err, "the link to the node was lost")
	})
}

func TestABackupGivesWayToConsumersOnAFullDisk(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home := startOn(t, pebbleOn(t, storetest.NewSmallFS(48<<20)), backupConfig(t))
		large := strings.Repeat("x", 200<<10)
		for home.Send(soon(t), orders, codec.Text(large)) == nil {
			time.Sleep(100 * time.Millisecond)
		}
		_, err := backUpAround(within(t, time.Minute), home.Admin(home.ID()), func() {
			receiveAll(t, consume(t, home, orders, ConsumerConfig{}))
			time.Sleep(10 * time.Second)
			send(t, home, orders, slices.Repeat([]string{large}, 20)...)
		})
		assert.ErrorIs(t, err, ErrDiskFull)
	})
}

func TestARequestForABackupThatBreaksTheProtocolIsRefused(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, client := backupPair(t)
		ask := func(stream string, op *wire.BackupOp) error {
			_, err := client.client.call(soon(t), home.ID(), wire.Op{Kind: wire.Backup, Stream: stream, Backup: op})
			return err
		}
		assert.ErrorIs(t, ask("s", nil), ErrInvalid)
		assert.ErrorIs(t, ask("", &wire.BackupOp{}), ErrInvalid)
		assert.ErrorIs(t, ask("s", &wire.BackupOp{Piece: 1}), ErrStale)
		require.NoError(t, ask("s", &wire.BackupOp{}))
		assert.ErrorIs(t, ask("s", &wire.BackupOp{Piece: 2}), ErrInvalid)
		assert.NoError(t, ask("s", &wire.BackupOp{Piece: 1}))
	})
}

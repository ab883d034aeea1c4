package jms

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

var moveFrom, moveTo = Queue("from"), Queue("to")

// A moveRig has a source, a target that may be the same node, and an operator who is linked to both.
type moveRig struct {
	t                        *testing.T
	source, target, operator *Node
}

func newMoveRig(t *testing.T, oneNode bool, from, to QueueConfig) *moveRig {
	r := &moveRig{t: t}
	r.source = startOn(t, newDisk(), Config{Bind: endpoint(t, "source"), Resources: queues(from, "from"), Authorize: allowAll})
	r.target = r.source
	if !oneNode {
		r.target = startOn(t, newDisk(), Config{Bind: endpoint(t, "target")})
	}
	require.NoError(t, r.target.DeclareQueue("to", to))
	r.operator = join(t, r.source, r.target)
	return r
}

// inBothRigs runs a test for a move within a node, and for one between two.
func inBothRigs(t *testing.T, from, to QueueConfig, test func(*testing.T, *moveRig)) {
	for name, oneNode := range map[string]bool{"one node": true, "two nodes": false} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) { test(t, newMoveRig(t, oneNode, from, to)) })
		})
	}
}

func (r *moveRig) move(ctx context.Context, selector string) (moved, left int64, _ error) {
	return r.operator.Admin(r.source.ID()).Move(ctx, moveFrom, moveTo, MoveConfig{Node: r.target.ID(), Selector: selector})
}

func (r *moveRig) moves(selector string, wantMoved, wantLeft int64) {
	r.t.Helper()
	moved, left, err := r.move(soon(r.t), selector)
	require.NoError(r.t, err)
	require.Equal(r.t, [2]int64{wantMoved, wantLeft}, [2]int64{moved, left})
}

// interrupt takes a batch from the source as a mover would, and then vanishes. The target
// is given the first of its messages, up to a number.
func (r *moveRig) interrupt(delivered int) {
	r.t.Helper()
	n := join(r.t, r.source, r.target)
	m := newMover(n.Admin(r.source.ID()), string(moveFrom), wire.MoveOp{Home: r.target.ID(), To: string(moveTo)})
	batch, err := m.askSource(soon(r.t), true)
	require.NoError(r.t, err)
	if delivered > 0 {
		batch.Payloads, batch.Move.Messages = batch.Payloads[:delivered], batch.Move.Messages[:delivered]
		require.NoError(r.t, m.carry(soon(r.t), batch))
	}
	require.NoError(r.t, n.Close())
	synctest.Wait()
}

func TestMoveKeepsIDsPrioritiesDelaysAndExpiries(t *testing.T) {
	inBothRigs(t, QueueConfig{TimeToLive: 2 * time.Hour}, QueueConfig{}, func(t *testing.T, r *moveRig) {
		ctx := soon(t)
		require.NoError(t, r.source.Send(ctx, moveFrom, named("plain")))
		require.NoError(t, r.source.Send(ctx, moveFrom, named("delayed"), Delay(time.Hour)))
		require.NoError(t, r.source.Send(ctx, moveFrom, urgent("urgent", 9)))
		send(t, r.source, moveFrom, "expiring")
		r.moves("", 4, 0)
		assert.Zero(t, queueStats(r.source, "from").Messages)

		c := consume(t, r.target, moveTo, ConsumerConfig{Selector: "JMSPriority = 9 OR JMSMessageID IN ('plain', 'delayed')"})
		require.NoError(t, receive(t, c, "urgent").Ack(ctx))
		plain := receive(t, c, "plain")
		assert.Equal(t, "plain", plain.ID)
		assert.False(t, plain.Redelivered)
		require.NoError(t, plain.Ack(ctx))
		time.Sleep(time.Hour - time.Second)
		assert.Empty(t, receiveAll(t, c))
		time.Sleep(time.Second)
		assert.Equal(t, []string{"delayed"}, receiveAll(t, c))
		time.Sleep(time.Hour + time.Second)
		assert.EqualValues(t, 1, queueStats(r.target, "to").Expired, "the source's time to live went with the message")
	})
}

func TestMoveKeepsTheOrderOfManyBatches(t *testing.T) {
	inBothRigs(t, QueueConfig{}, QueueConfig{}, func(t *testing.T, r *moveRig) {
		texts := append(series("m", 2500), strings.Repeat("x", 5<<20), "last")
		send(t, r.source, moveFrom, texts...)
		r.moves("", 2502, 0)
		assert.Equal(t, texts, browse(t, r.target, moveTo))
	})
}

func TestMoveTakesOnlyWhatIsSelectedAndFree(t *testing.T) {
	inBothRigs(t, QueueConfig{}, QueueConfig{}, func(t *testing.T, r *moveRig) {
		for i := range 3000 {
			require.NoError(t, r.source.Send(soon(t), moveFrom, with(strconv.Itoa(i), "n", int64(i))))
		}
		c := consume(t, r.source, moveFrom, ConsumerConfig{Selector: "n = 1"})
		held := receive(t, c, "1")
		r.moves("n < 3 OR n = 2999", 3, 1)
		assert.Equal(t, []string{"0", "2", "2999"}, browse(t, r.target, moveTo))
		require.NoError(t, held.Ack(soon(t)))
	})
}

func TestMoveToAWrongTargetChangesNothing(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := newMoveRig(t, false, QueueConfig{}, QueueConfig{})
		require.NoError(t, r.source.DeclareTopic("t", QueueConfig{}))
		require.NoError(t, r.source.Declare(Resources{Subscriptions: []Subscription{{Name: "s", Topic: "t"}}}))
		send(t, r.source, moveFrom, "a", "b")
		for _, c := range []struct {
			to   Destination
			cfg  MoveConfig
			want error
		}{
			{Queue("typo"), MoveConfig{}, ErrNotFound},
			{Queue("typo"), MoveConfig{Node: r.target.ID()}, ErrNotFound},
			{moveFrom, MoveConfig{}, ErrInvalid},
			{" Queue: from", MoveConfig{Node: r.source.ID()}, ErrInvalid},
			{Topic("t"), MoveConfig{}, ErrInvalid},
			{Queue("~durable//s"), MoveConfig{}, ErrInvalid},
			{moveTo, MoveConfig{Node: r.target.ID(), Selector: "n <"}, ErrInvalid},
			{moveTo, MoveConfig{Node: "absent"}, context.DeadlineExceeded},
		} {
			moved, _, err := r.operator.Admin(r.source.ID()).Move(soon(t), moveFrom, c.to, c.cfg)
			require.ErrorIs(t, err, c.want, "%s %+v", c.to, c.cfg)
			assert.Zero(t, moved)
		}
		d := receive(t, consume(t, r.source, moveFrom, ConsumerConfig{}), "a")
		assert.False(t, d.Redelivered)
		assert.EqualValues(t, 2, queueStats(r.source, "from").Messages)
	})
}

func TestMoveWaitsForAFullTargetAndNeverHasItDrop(t *testing.T) {
	for name, to := range map[string]QueueConfig{
		"max messages": {MaxMessages: 10}, "drop when full": {MaxMessages: 10, DropWhenFull: true}, "max length": {MaxLength: 10},
	} {
		t.Run(name, func(t *testing.T) {
			inBothRigs(t, QueueConfig{}, to, func(t *testing.T, r *moveRig) {
				texts := series("m", 50)
				send(t, r.source, moveFrom, texts...)
				moved, _, err := r.move(within(t, time.Second), "")
				require.ErrorIs(t, err, ErrFull)
				require.ErrorIs(t, err, context.DeadlineExceeded)
				assert.EqualValues(t, 10, moved)
				assert.Equal(t, texts[10:], browse(t, r.source, moveFrom))

				var moving sync.WaitGroup
				moving.Go(func() {
					moved, _, err = r.move(soon(t), "")
				})
				c := consume(t, r.target, moveTo, ConsumerConfig{})
				for _, text := range texts {
					d := receive(t, c, text)
					assert.False(t, d.Redelivered)
					require.NoError(t, d.Ack(soon(t)))
				}
				moving.Wait()
				require.NoError(t, err)
				assert.EqualValues(t, 40, moved)
			})
		})
	}
}

func TestMoveKeepsEachGroupInOrder(t *testing.T) {
	inBothRigs(t, inOrder, inOrder, func(t *testing.T, r *moveRig) {
		want := map[string][]string{}
		for i := range 3000 {
			group := "large"
			if i%4 == 0 {
				group = fmt.Sprint("small", i%40)
			}
			m := grouped(fmt.Sprint(group, " ", i))
			m.SetPriority(i % 7)
			var options []SendOption
			if i%100 < 2 {
				options = append(options, Delay(time.Minute))
			}
			require.NoError(t, r.source.Send(soon(t), moveFrom, m, options...))
			want[group] = append(want[group], text(t, m))
		}
		batches := 0
		moved, left, err := r.operator.Admin(r.source.ID()).Move(soon(t), moveFrom, moveTo, MoveConfig{Node: r.target.ID(), Progress: func(int64) { batches++ }})
		require.NoError(t, err)
		assert.Equal(t, [2]int64{3000, 0}, [2]int64{moved, left})
		assert.Less(t, batches, 10, "a group does not move a message at a time")

		c, got := consume(t, r.target, moveTo, ConsumerConfig{}), map[string][]string{}
		for range 3000 {
			d, err := c.Receive(within(t, time.Hour))
			require.NoError(t, err)
			group := wire.GroupOf(d.Message)
			got[group] = append(got[group], text(t, d.Message))
			require.NoError(t, d.Ack(soon(t)))
		}
		assert.Equal(t, want, got)
	})
}

func TestMoveLeavesAGroupBehindAMessageThatStays(t *testing.T) {
	inBothRigs(t, inOrder, QueueConfig{}, func(t *testing.T, r *moveRig) {
		for i := range 200 {
			m := grouped(fmt.Sprint("g ", i))
			m.SetProperty("n", codec.IntValue(int64(i)))
			require.NoError(t, r.source.Send(soon(t), moveFrom, m))
		}
		r.moves("n <> 2", 2, 197)
		assert.Equal(t, series("g", 200)[2:], receiveAll(t, consume(t, r.source, moveFrom, ConsumerConfig{})))
	})
}

func TestMovedMessageIsNoRepeatAndItsIDIsRemembered(t *testing.T) {
	inBothRigs(t, QueueConfig{}, QueueConfig{DedupWindow: time.Hour}, func(t *testing.T, r *moveRig) {
		ctx := soon(t)
		require.NoError(t, r.target.Send(ctx, moveTo, named("a")))
		require.NoError(t, r.source.Send(ctx, moveFrom, named("a")))
		require.NoError(t, r.source.Send(ctx, moveFrom, named("b")))
		r.moves("", 2, 0)
		require.NoError(t, r.target.Send(ctx, moveTo, named("b")))
		assert.Equal(t, []string{"a", "a", "b"}, browse(t, r.target, moveTo))
	})
}

func TestMoveEndsThoughMessagesKeepComing(t *testing.T) {
	inBothRigs(t, QueueConfig{}, QueueConfig{}, func(t *testing.T, r *moveRig) {
		send(t, r.source, moveFrom, "old")
		cfg := MoveConfig{Node: r.target.ID(), Progress: func(int64) { send(t, r.source, moveFrom, "new") }}
		moved, _, err := r.operator.Admin(r.source.ID()).Move(soon(t), moveFrom, moveTo, cfg)
		require.NoError(t, err)
		assert.EqualValues(t, 1, moved)
		assert.Equal(t, []string{"new"}, browse(t, r.source, moveFrom))
	})
}

func TestInterruptedMoveLosesNothingAndRepeatsNothingOnceRunAgain(t *testing.T) {
	for _, delivered := range []int{0, 4, 10} {
		t.Run(strconv.Itoa(delivered), func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				r := newMoveRig(t, false, QueueConfig{}, QueueConfig{})
				texts := series("m", 10)
				require.NoError(t, r.source.Send(soon(t), moveFrom, codec.Text(texts[0]), Delay(time.Second)))
				send(t, r.source, moveFrom, texts[1:]...)
				r.interrupt(delivered)
				time.Sleep(2 * time.Second) // the delayed one gets a new position
				assert.ElementsMatch(t, texts, browse(t, r.source, moveFrom))
				assert.Zero(t, queueStats(r.source, "from").Unacknowledged)

				r.moves("", 10, 0)
				assert.ElementsMatch(t, texts, browse(t, r.target, moveTo))
				assert.Zero(t, queueStats(r.source, "from").Messages)
			})
		})
	}
}

func TestSourceKeepsAnInterruptedBatchThatItsTargetHasSinceLost(t *testing.T) {
	for name, lose := range map[string]func(*moveRig){
		"purged": func(r *moveRig) {
			require.NoError(t, failureOf(r.target.Admin(r.target.ID()).Purge(soon(r.t), moveTo)))
		},
		"deleted": func(r *moveRig) {
			require.NoError(t, r.target.Delete(moveTo))
			require.NoError(t, r.target.DeclareQueue("to", QueueConfig{}))
		},
	} {
		testenv.Bubble(t, func(t *testing.T) {
			r := newMoveRig(t, false, QueueConfig{}, QueueConfig{})
			send(t, r.source, moveFrom, "a", "b")
			r.interrupt(2)
			lose(r)
			r.moves("", 2, 0)
			assert.Equal(t, []string{"a", "b"}, browse(t, r.target, moveTo), name)
		})
	}
}

func TestDurableMessagesGoToATransientQueueOnlyIfThatIsAllowed(t *testing.T) {
	inBothRigs(t, QueueConfig{}, QueueConfig{Storage: Transient}, func(t *testing.T, r *moveRig) {
		send(t, r.source, moveFrom, "a")
		_, _, err := r.move(soon(t), "")
		require.ErrorIs(t, err, ErrInvalid)
		require.ErrorContains(t, err, "is transient")
		moved, _, err := r.operator.Admin(r.source.ID()).Move(soon(t), moveFrom, moveTo, MoveConfig{Node: r.target.ID(), AllowTransient: true})
		require.NoError(t, err)
		assert.EqualValues(t, 1, moved)
	})
}

func TestMessagesOfAnInterruptedMoveAreDeliveredAsRedelivered(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := newMoveRig(t, false, QueueConfig{}, QueueConfig{})
		send(t, r.source, moveFrom, "a", "b")
		r.interrupt(1)
		held := receive(t, consume(t, r.source, moveFrom, ConsumerConfig{Prefetch: 1}), "a")
		assert.True(t, held.Redelivered)
		_, _, err := r.move(soon(t), "")
		require.NoError(t, err)
		require.NoError(t, held.Ack(soon(t)), "a move takes nothing from under a consumer")
	})
}

func TestLateCopyOfAFinishedBatchIsNotStored(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := newMoveRig(t, false, QueueConfig{}, QueueConfig{})
		send(t, r.source, moveFrom, "a")
		slow := newMover(r.operator.Admin(r.source.ID()), string(moveFrom), wire.MoveOp{Home: r.target.ID(), To: string(moveTo)})
		batch, err := slow.askSource(soon(t), true)
		require.NoError(t, err)
		_, _, err = r.move(soon(t), "")
		require.ErrorIs(t, err, ErrInUse)

		time.Sleep(2 * time.Minute) // the source gives up on the silent move
		r.moves("", 1, 0)
		require.NoError(t, slow.carry(soon(t), batch))
		assert.Equal(t, []string{"a"}, browse(t, r.target, moveTo))
	})
}

func TestMoveOutlastsRestartsOfBothNodes(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		configs := []Config{
			{Bind: endpoint(t, "source"), Resources: queues(QueueConfig{}, "from"), Authorize: allowAll},
			{Bind: endpoint(t, "target"), Resources: queues(QueueConfig{}, "to")},
		}
		disks := []*disk{newDisk(), newDisk()}
		nodes := []*Node{startOn(t, disks[0], configs[0]), startOn(t, disks[1], configs[1])}
		texts := series("m", 5000)
		send(t, nodes[0], moveFrom, texts...)
		turn := 0
		restartOne := func(int64) { // the source has yet to be told what the target has stored
			i := turn % 2
			turn++
			require.NoError(t, nodes[i].Close())
			nodes[i] = startOn(t, disks[i], configs[i])
		}
		moved, _, err := join(t, nodes...).Admin(nodes[0].ID()).Move(within(t, time.Hour), moveFrom, moveTo, MoveConfig{Node: nodes[1].ID(), Progress: restartOne})
		require.NoError(t, err)
		assert.EqualValues(t, 5000, moved)
		assert.Equal(t, texts, browse(t, nodes[1], moveTo))
		assert.Zero(t, queueStats(nodes[0], "from").Messages)
	})
}

func TestMoveOutlastsFailoversOfItsSource(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		set := startTrio(t, Config{Resources: queues(QueueConfig{}, "from"), Authorize: allowAll})
		target := startOn(t, newDisk(), Config{Bind: endpoint(t, "target"), Resources: queues(QueueConfig{}, "to")})
		operator, texts := set.client("a", "b", "c"), series("m", 2100)
		require.NoError(t, operator.Connect(target.Endpoints()[0]))
		for _, text := range texts {
			require.NoError(t, operator.Post(soon(t), moveFrom, codec.Text(text)))
		}
		require.NoError(t, operator.Flush(soon(t)))
		cfg := MoveConfig{Node: target.ID(), Progress: func(int64) { set.failOver() }}
		_, _, err := operator.Admin(set.stats().ID).Move(within(t, time.Hour), moveFrom, moveTo, cfg)
		require.NoError(t, err)
		assert.Equal(t, texts, browse(t, target, moveTo))
		assert.Empty(t, browse(t, operator, moveFrom))
	})
}

func TestMoveNeedsEachOfItsRights(t *testing.T) {
	for _, denied := range []Access{
		{Action: ActionAdminister, Destination: moveFrom}, {Action: ActionConsume, Destination: moveFrom}, {Action: ActionSend, Destination: moveTo},
	} {
		testenv.Bubble(t, func(t *testing.T) {
			authorize := func(a Access) error {
				if a.Action == denied.Action && a.Destination == denied.Destination {
					return errors.New("no")
				}
				return nil
			}
			source := start(t, Config{Bind: endpoint(t, "source"), Resources: queues(QueueConfig{}, "from", "to"), Authorize: authorize})
			target := start(t, Config{Bind: endpoint(t, "target"), Resources: queues(QueueConfig{}, "to"), Authorize: authorize})
			send(t, source, moveFrom, "a")
			for _, node := range []string{"", target.ID()} {
				_, _, err := join(t, source, target).Admin(source.ID()).Move(soon(t), moveFrom, moveTo, MoveConfig{Node: node})
				require.ErrorIs(t, err, ErrDenied, "%+v", denied)
			}
			assert.Equal(t, []string{"a"}, browse(t, source, moveFrom))
		})
	}
}

func TestMoveStopsAtAMessageThatTheTargetRejects(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		source := start(t, Config{Bind: endpoint(t, "source"), Resources: queues(QueueConfig{}, "from"), Authorize: allowAll})
		target := start(t, Config{Bind: endpoint(t, "target"), Resources: queues(QueueConfig{}, "to"), Intercept: func(_ Access, m *codec.Message) error {
			if m.ID == "bad" {
				return errors.New("no")
			}
			return nil
		}})
		for _, id := range []string{"a", "bad", "c"} {
			require.NoError(t, source.Send(soon(t), moveFrom, named(id)))
		}
		moved, _, err := join(t, source, target).Admin(source.ID()).Move(soon(t), moveFrom, moveTo, MoveConfig{Node: target.ID()})
		require.ErrorIs(t, err, ErrIntercepted)
		require.ErrorContains(t, err, `"bad"`)
		assert.EqualValues(t, 1, moved)
		assert.Equal(t, []string{"bad", "c"}, browse(t, source, moveFrom))
	})
}

func TestMovedMessageKeepsItsUserOnlyIfItsNodeAndItsMoverVouchForThat(t *testing.T) {
	for _, c := range []struct {
		sourceSets bool
		gateway    string
		want       codec.Value
	}{{true, "ops", codec.StringValue("ann")}, {true, "another", codec.Value{}}, {false, "ops", codec.Value{}}} {
		testenv.Bubble(t, func(t *testing.T) {
			server := socket.Config{Security: security.PlainServer{}, Authorize: security.AllowPasswords(map[string]string{"ops": "secret"})}
			source := start(t, Config{Bind: endpoint(t, "source"), Server: server, Resources: queues(QueueConfig{}, "from"), Authorize: allowAll, SetUserID: c.sourceSets})
			target := start(t, Config{Bind: endpoint(t, "target"), Server: server, Resources: queues(QueueConfig{}, "to"), SetUserID: true, Gateways: []string{c.gateway}})
			operator := start(t, Config{
				Peers: append(source.Endpoints(), target.Endpoints()...), Client: socket.Config{Security: security.PlainClient{User: "ops", Password: "secret"}},
			})
			m := codec.Text("a")
			m.SetProperty(UserID, codec.StringValue("ann"))
			require.NoError(t, source.Send(soon(t), moveFrom, m, OnBehalfOf("ann")))
			_, _, err := operator.Admin(source.ID()).Move(soon(t), moveFrom, moveTo, MoveConfig{Node: target.ID()})
			require.NoError(t, err)
			assert.Equal(t, c.want, receive(t, consume(t, target, moveTo, ConsumerConfig{}), "a").Property(UserID), "%+v", c)
		})
	}
}

func TestDeletionsCountTheMessagesThatTheyDestroy(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := queues(QueueConfig{}, "from")
		r.Topics, r.Subscriptions = topics("t").Topics, []Subscription{{Name: "a", Topic: "t"}, {Name: "b", Topic: "t"}, {Name: "c", Topic: "t"}}
		n := startOn(t, newDisk(), Config{Resources: r})
		send(t, n, moveFrom, "held", "ready")
		require.NoError(t, n.Send(soon(t), moveFrom, codec.Text("delayed"), Delay(time.Hour)))
		receive(t, consume(t, n, moveFrom, ConsumerConfig{}), "held")
		send(t, n, Topic("t"), "1", "2")

		admin := n.Admin(n.ID())
		destroys := func(want int64) func(int64, error) {
			return func(got int64, err error) {
				require.NoError(t, err)
				assert.Equal(t, want, got)
			}
		}
		destroys(3)(admin.DeleteAndCount(soon(t), moveFrom))
		destroys(2)(admin.UnsubscribeAndCount(soon(t), "", "a"))
		destroys(4)(admin.DeleteAndCount(soon(t), Topic("t")))
	})
}

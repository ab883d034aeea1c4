package rpc_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/rpc"
	"github.com/skeinmq/skein/socket"
)

func TestCallsGoInRoundRobinToTheServersWithTheFewestInFlight(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, c := cluster(t, 3, rpc.ServerConfig{}, nil)
		assert.Equal(t, []int{0, 1, 2}, []int{who(t, c), who(t, c), who(t, c)})
		spawn(t, func() { _, _ = sleep.Call(t.Context(), c, time.Hour) })
		synctest.Wait()
		assert.Equal(t, []int{1, 2, 1, 2}, []int{who(t, c), who(t, c), who(t, c), who(t, c)})
	})
}

func TestAServerThatHangsOrFailsIsAvoidedAndTriedAgainLater(t *testing.T) {
	for name, fault := range map[string]func(context.Context) error{
		"hangs for good":         func(context.Context) error { return pause(context.Background(), time.Minute) },
		"hangs until its cancel": func(ctx context.Context) error { return pause(ctx, time.Hour) },
		"fails":                  func(context.Context) error { return errors.New("no database") },
		"panics":                 func(context.Context) error { panic("no database") },
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				var mended atomic.Bool
				_, c := cluster(t, 3, rpc.ServerConfig{}, func(ctx context.Context, i int) error {
					if i == 1 && !mended.Load() {
						return fault(ctx)
					}
					return pause(ctx, 10*time.Millisecond)
				})
				run := func() (served [3]int, failed int) {
					for range 1000 {
						if i, err := whoAreYou.Call(within(t, time.Second), c, struct{}{}); err == nil {
							served[i]++
						} else {
							failed++
						}
					}
					return served, failed
				}
				_, failed := run()
				assert.Equal(t, 6, failed, "three at first, and trials after 1, 2 and 4 seconds")

				mended.Store(true)
				time.Sleep(time.Minute)
				served, failed := run()
				assert.Zero(t, failed)
				assert.InDelta(t, 333, served[1], 1)
			})
		})
	}
}

func TestACallersOwnMistakesDoNotCountAgainstAServer(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var asked atomic.Int32
		_, c := cluster(t, 2, rpc.ServerConfig{}, func(_ context.Context, i int) error {
			if i == 0 {
				return nil
			}
			asked.Add(1)
			return rpc.Errorf(rpc.NotFound, "no")
		})
		for range 20 {
			_, _ = whoAreYou.Call(patient(t), c, struct{}{})
		}
		assert.EqualValues(t, 10, asked.Load())
	})
}

func TestTheOnlyServerIsAskedHoweverOftenItFails(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, c := cluster(t, 1, rpc.ServerConfig{}, func(context.Context, int) error { return errors.New("no") })
		start := time.Now()
		for range 10 {
			assertFailure(t, errorOnly(whoAreYou.Call(patient(t), c, struct{}{})), rpc.Unknown, "no", false)
		}
		assert.Zero(t, time.Since(start))
	})
}

func TestWithNoServerACallWaitsOrFailsAtOnce(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := serve(t, rpc.ServerConfig{})
		c := keep(t, rpc.NewClient(rpc.ClientConfig{}))
		require.NoError(t, c.Connect(s.addr))
		assert.NoError(t, errorOnly(echo.Call(patient(t), c, "", rpc.FailFast())), "it waits for a first dial")
		require.NoError(t, s.Close())
		synctest.Wait()

		start := time.Now()
		assertFailure(t, errorOnly(echo.Call(patient(t), c, "", rpc.FailFast())), rpc.Unavailable, "no server is available", true)
		assertFailure(t, errorOnly(collect(count.Call(patient(t), c, 1, rpc.FailFast()))), rpc.Unavailable, "no server is available", true)
		assertFailure(t, errorOnly(echo.CallAll(patient(t), c, "", rpc.FailFast())), rpc.Unavailable, "no server is available", true)
		assert.Zero(t, time.Since(start))
		assertFailure(t, errorOnly(echo.Call(within(t, time.Second), c, "")), rpc.DeadlineExceeded, "no peer connected", true)

		time.AfterFunc(time.Second, func() { serveAt(t, s.addr, rpc.ServerConfig{}) })
		mustEcho(t, c)
	})
}

func TestAKeyStaysOnItsServerAndMovesOnlyWhenThatLeaves(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		servers, c := cluster(t, 3, rpc.ServerConfig{}, nil)
		owners := func(c *rpc.Client) (all []int) {
			for key := range 600 {
				all = append(all, who(t, c, rpc.Key(strconv.Itoa(key))))
			}
			return all
		}
		before := owners(c)
		other := keep(t, rpc.NewClient(rpc.ClientConfig{}))
		for _, i := range []int{2, 0, 1} {
			require.NoError(t, other.Connect(servers[i].addr))
		}
		assert.Equal(t, before, owners(other))

		require.NoError(t, servers[2].Shutdown(patient(t)))
		moved := 0
		for key, owner := range owners(c) {
			if before[key] == 2 {
				moved++
			} else {
				assert.Equal(t, before[key], owner)
			}
		}
		assert.InDelta(t, 200, moved, 80)
	})
}

func TestCallAllGathersEachServersOutcome(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		servers, c := cluster(t, 3, rpc.ServerConfig{}, func(ctx context.Context, i int) error {
			rpc.CallOf(ctx).ReplyMetadata.Set("from", strconv.Itoa(i))
			if i == 1 {
				return rpc.Errorf(rpc.NotFound, "no")
			}
			return pause(ctx, time.Duration(i)*time.Hour)
		})
		answers, err := whoAreYou.CallAll(within(t, time.Second), c, struct{}{})
		require.NoError(t, err)
		got := map[string]string{}
		for _, a := range answers {
			got[a.Server.Endpoint] = string(rpc.CodeOf(a.Err))
			if a.Err == nil {
				assert.Equal(t, "0", a.Metadata.Get("from"))
			}
		}
		assert.Equal(t, map[string]string{servers[0].addr: "ok", servers[1].addr: "not_found", servers[2].addr: "deadline_exceeded"}, got)
	})
}

func TestOnlyAnIdempotentCallIsRetriedAndWithinALimit(t *testing.T) {
	for _, c := range []struct {
		idempotent       bool
		maxRetries, runs int
	}{{false, 0, 1}, {true, 0, 4}, {true, 1, 2}} {
		testenv.Bubble(t, func(t *testing.T) {
			var runs atomic.Int32
			poison := rpc.Method[int, int]{Name: "poison", Idempotent: c.idempotent}
			servers, _ := cluster(t, 6, rpc.ServerConfig{}, nil)
			for _, s := range servers {
				poison.Handle(s.Server, func(ctx context.Context, _ int) (int, error) {
					runs.Add(1)
					go s.Close()
					return 0, pause(ctx, time.Hour)
				})
			}
			client := dial(t, rpc.ClientConfig{Socket: socket.Config{MaxRetries: c.maxRetries}}, servers...)
			_, err := poison.Call(patient(t), client, 0)
			assertFailure(t, err, rpc.Unavailable, "connection ended", false)
			assert.EqualValues(t, c.runs, runs.Load())
		})
	}
}

func TestAMethodThatIsSlowDelaysNoQuickOne(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, c := pair(t)
		for range 200 {
			mustEcho(t, c) // so that the server runs these one after another
		}
		start := time.Now()
		spawn(t, func() { _, _ = sleep.Call(t.Context(), c, time.Hour) })
		synctest.Wait()
		mustEcho(t, c)
		assert.Zero(t, time.Since(start))
	})
}

func TestAServerWhoseUploadsHangOrFailIsAvoided(t *testing.T) {
	for _, wait := range []time.Duration{0, time.Hour} {
		testenv.Bubble(t, func(t *testing.T) {
			servers, c := cluster(t, 3, rpc.ServerConfig{}, nil)
			up := rpc.ClientStream[int, int]{Name: "up"}
			for i, s := range servers {
				up.Handle(s.Server, func(ctx context.Context, items iter.Seq2[int, error]) (int, error) {
					if i == 1 {
						return 0, errors.Join(pause(ctx, wait), errors.New("no database"))
					}
					return 0, errorOnly(collect(items))
				})
			}
			failed := 0
			for range 300 {
				if _, err := up.Call(within(t, 100*time.Millisecond), c, rpc.Items(below(2))); err != nil {
					failed++
				}
			}
			assert.Equal(t, 3, failed)
		})
	}
}

func TestAQuietStreamCountsAgainstItsServerOnlyIfNoHandlerStarted(t *testing.T) {
	for _, starts := range []bool{true, false} {
		testenv.Bubble(t, func(t *testing.T) {
			stall := func(ctx context.Context, call *rpc.Call, next nextFunc) error {
				if !starts && call.Method == ticks.Name {
					return pause(ctx, time.Hour)
				}
				return next(ctx)
			}
			servers, c := cluster(t, 2, rpc.ServerConfig{Interceptors: []rpc.Interceptor{stall}}, nil)
			for _, s := range servers {
				ticks.Handle(s.Server, tick)
			}
			owner := who(t, c, rpc.Key("k"))
			for range 3 {
				assert.ErrorIs(t, errorOnly(collect(ticks.Call(within(t, 100*time.Millisecond), c, 1, rpc.Key("k")))), context.DeadlineExceeded)
			}
			assert.Equal(t, starts, slices.Contains([]int{who(t, c), who(t, c)}, owner))
		})
	}
}

func TestCallAllGivesEachCallItsOwnMetadataAndSortsTheAnswers(t *testing.T) {
	servers, _ := cluster(t, 4, rpc.ServerConfig{}, nil)
	slices.SortFunc(servers, func(a, b server) int { return strings.Compare(b.addr, a.addr) })
	marks := func(ctx context.Context, call *rpc.Call, next nextFunc) error {
		call.Metadata.Set("marks", call.Metadata.Get("marks")+"x")
		assert.Equal(t, "x", call.Metadata.Get("marks"))
		return next(ctx)
	}
	var md rpc.Metadata
	md.Set("tenant", "acme")
	answers, err := whoAreYou.CallAll(patient(t), dial(t, rpc.ClientConfig{Interceptors: []rpc.Interceptor{marks}}, servers...), struct{}{}, rpc.WithMetadata(md))
	require.NoError(t, err)
	require.Len(t, answers, 4)
	assert.True(t, slices.IsSortedFunc(answers, func(a, b rpc.Answer[int]) int { return strings.Compare(a.Server.Address, b.Server.Address) }))
}

func TestAStreamRestoresItsServerWithItsFirstItemAndNotWithItsEnd(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var ailing atomic.Int32
		ailing.Store(-1)
		servers, c := cluster(t, 2, rpc.ServerConfig{}, func(_ context.Context, i int) error {
			if int(ailing.Load()) == i {
				return errors.New("no database")
			}
			return nil
		})
		for _, s := range servers {
			ticks.Handle(s.Server, tick)
		}
		key := rpc.Key("k")
		owner := who(t, c, key)
		for range ticks.Call(patient(t), c, 9, key) {
			ailing.Store(int32(owner))
			for range 3 {
				require.Error(t, errorOnly(whoAreYou.Call(patient(t), c, struct{}{}, key)))
			}
			ailing.Store(-1)
			break
		}
		assert.NotContains(t, []int{who(t, c), who(t, c)}, owner)
		for range count.Call(patient(t), c, -1, key) {
			break
		}
		assert.Contains(t, []int{who(t, c), who(t, c)}, owner)
	})
}

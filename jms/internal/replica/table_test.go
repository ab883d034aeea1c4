package replica

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/confchange"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"pgregory.net/rapid"
)

// applyChange does to a configuration what Raft does, up to the end of any joint one.
func applyChange(t *rapid.T, config *tracker.ProgressTracker, change *pb.ConfChangeV2) {
	take := func(c tracker.Config, progress tracker.ProgressMap, err error) {
		require.NoError(t, err)
		config.Config, config.Progress = c, progress
	}
	changer := func() confchange.Changer { return confchange.Changer{Tracker: *config, LastIndex: 1} }
	require.False(t, change.LeaveJoint())
	autoLeave, joint := change.EnterJoint()
	if !joint {
		take(changer().Simple(change.GetChanges()...))
		return
	}
	require.True(t, autoLeave, "nothing else would end it")
	take(changer().EnterJoint(autoLeave, change.GetChanges()...))
	take(changer().LeaveJoint())
}

// The steps are those of stepFor and tableAfter. Replica a leads.
func TestRaftsConfigurationFollowsTheTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		current, lastID := &table{}, uint64(3)
		config := tracker.MakeProgressTracker(1, 0)
		changeTo := func(t *rapid.T, next *table) {
			change := current.changeTo(next, 1)
			applyChange(t, &config, change)
			carried, err := decode[table](change.GetContext())
			require.NoError(t, err)
			require.Equal(t, *next, carried)

			var voters, learners []uint64
			for _, s := range next.Seats {
				if s.Voter {
					voters = append(voters, s.ID)
				} else if s.ID != raft.None {
					learners = append(learners, s.ID)
				}
			}
			require.ElementsMatch(t, voters, config.ConfState().GetVoters())
			require.ElementsMatch(t, learners, config.ConfState().GetLearners())
			current = next
		}
		for _, s := range threeSeats(1) {
			changeTo(t, current.reseat(s.Name, s))
		}
		step := func(seats func(voter, learner seat) []seat) func(*rapid.T) {
			return func(t *rapid.T) {
				name := rapid.SampledFrom([]string{"b", "c", "d"}).Draw(t, "name")
				voter, _ := current.named(name, true)
				learner, _ := current.named(name, false)
				learner.Name = name
				before := slices.Clone(current.Seats)
				next := current.reseat(name, seats(voter, learner)...)
				require.Equal(t, before, current.Seats, "a table is never changed")
				changeTo(t, next)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"add or replace": step(func(voter, learner seat) []seat { return []seat{voter, {Name: learner.Name, Assigned: true}} }),
			"call off":       step(func(voter, _ seat) []seat { return []seat{voter} }),
			"remove":         step(func(_, _ seat) []seat { return nil }),
			"a blank replica comes": step(func(voter, learner seat) []seat {
				lastID++
				learner.ID = lastID
				return []seat{voter, learner}
			}),
			"it catches up": step(func(_, learner seat) []seat {
				learner.Voter = learner.ID != raft.None
				return []seat{learner}
			}),
			"a voter moves": step(func(voter, _ seat) []seat {
				voter.Endpoint += "/moved"
				return []seat{voter}
			}),
		})
	})
}

package jms

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"
)

// A modelAttempt is a delivery that the test has not settled.
type modelAttempt struct {
	*Delivery
	message          *modelMessage
	consumer, number int
}

func (a modelAttempt) live() bool {
	return a.message.held() && a.message.deliveries == a.number
}

func (r *modelRun) receive() {
	i := r.random.IntN(len(r.consumers))
	d, err := r.consumers[i].TryReceive(soon(r.t))
	list := r.model.visible(modelSelectors[i])
	next := slices.IndexFunc(list, func(m *modelMessage) bool { return !m.held() })
	if next < 0 {
		require.ErrorIs(r.t, err, ErrEmpty)
		return
	}
	m := list[next]
	r.t.Logf("consumer %d receives %s", i, m.text)
	m.deadline = time.Now().Add(modelAckTimeout)
	m.deliveries++
	if m.deliveries > 1 {
		r.model.counts.Redelivered++
	}
	require.NoError(r.t, err)
	require.Equal(r.t, m.text, text(r.t, d.Message))
	require.Equal(r.t, m.deliveries, d.DeliveryCount)
	require.Equal(r.t, m.deliveries > 1, d.Redelivered)
	if a := (modelAttempt{d, m, i, m.deliveries}); i == modelTransacted {
		r.inTx = append(r.inTx, a)
	} else {
		r.held = append(r.held, a)
	}
}

func (r *modelRun) settle() {
	if len(r.held) == 0 {
		return
	}
	i := r.random.IntN(len(r.held))
	a := r.held[i]
	r.held = slices.Delete(r.held, i, i+1)
	var (
		err    error
		effect func()
	)
	switch m, how := a.message, r.random.IntN(6); how {
	case 0, 1:
		r.t.Log("acknowledge", m.text)
		err, effect = a.Ack(soon(r.t)), func() { r.model.remove(m, &r.model.counts.Acknowledged) }
	case 2:
		r.t.Log("dead-letter", m.text)
		err, effect = a.DeadLetter(soon(r.t), "unwanted"), func() { r.model.bury(m) }
	default:
		var delay time.Duration
		if how > 3 {
			delay = r.pause()
		}
		r.t.Log("reject", m.text, "for", delay)
		err, effect = a.RejectFor(soon(r.t), delay), func() { r.model.retry(m, delay) }
	}
	if !a.live() {
		require.ErrorIs(r.t, err, ErrStale)
		return
	}
	require.NoError(r.t, err)
	effect()
}

func (r *modelRun) giveBack(attempts ...modelAttempt) {
	for _, a := range attempts {
		if a.live() {
			r.model.retry(a.message, 0)
		}
	}
}

// finish ends the transaction.
func (r *modelRun) finish() {
	switch {
	case r.random.IntN(3) == 0:
		r.t.Log("roll back")
		require.NoError(r.t, r.session.Rollback(soon(r.t)))
		r.giveBack(r.inTx...)
	case slices.ContainsFunc(r.inTx, func(a modelAttempt) bool { return !a.live() }):
		r.t.Log("commit too late")
		require.ErrorIs(r.t, r.session.Commit(soon(r.t)), ErrStale)
		r.giveBack(r.inTx...)
	default:
		r.t.Log("commit")
		require.NoError(r.t, r.session.Commit(soon(r.t)))
		for _, a := range r.inTx {
			r.model.remove(a.message, &r.model.counts.Acknowledged)
		}
		var repeats []string
		for _, s := range r.staged {
			if r.model.send(s.modelMessage, s.allowRepeat) {
				repeats = append(repeats, s.id)
			}
		}
		require.Equal(r.t, repeats, r.session.Repeats())
	}
	r.inTx, r.staged = nil, nil
}

package wire

import (
	"errors"
	"fmt"
)

// MaxPriority is the highest priority that a queue can tell from the others.
const MaxPriority = 255

// cleanDeadLetters checks where q's dead letters go.
func (q *Queue) cleanDeadLetters() (err error) {
	switch {
	case q.DeadLetters != "" && q.DeadLetterExchange != "":
		return errors.New("give it a dead-letter queue or a dead-letter exchange, not both")
	case q.DropDeadLetters && (q.DeadLetters != "" || q.DeadLetterExchange != ""):
		return errors.New("it drops its dead letters, so it cannot have a queue or an exchange for them")
	case q.DeadLetterExchange == "" && (q.DeadLetterKey != "" || q.EmptyDeadLetterKey):
		return errors.New("a dead-letter key needs a dead-letter exchange")
	case q.DeadLetterKey != "" && q.EmptyDeadLetterKey:
		return errors.New("its dead-letter key is given, and is said to be empty")
	case q.DeadLetters != "":
		if q.DeadLetters, err = CleanOwn(q.DeadLetters); err != nil {
			return fmt.Errorf("its dead-letter queue: %w", err)
		}
	case q.DeadLetterExchange != "":
		if q.DeadLetterExchange, err = CleanOwn(q.DeadLetterExchange); err != nil {
			return fmt.Errorf("its dead-letter exchange: %w", err)
		}
		if err := checkExactKey(q.DeadLetterKey); err != nil {
			return fmt.Errorf("its dead letters' %w", err)
		}
	}
	return nil
}

// deadLetterTarget returns the destination that q has chosen for its dead letters, if any.
func (q *Queue) deadLetterTarget() string {
	switch {
	case q.DeadLetters != "":
		return QueuePrefix + q.DeadLetters
	case q.DeadLetterExchange == DefaultExchange && q.DeadLetterKey != "":
		return QueuePrefix + q.DeadLetterKey
	case q.DeadLetterExchange != "":
		return ExchangePrefix + q.DeadLetterExchange
	}
	return ""
}

// checkBounds checks q's limits on length, age, priority and disuse.
func (q *Queue) checkBounds(prefix string) error {
	switch {
	case q.Overflow != "" && q.Overflow != DropOldest && q.Overflow != RejectNew && q.Overflow != DeadLetterNew:
		return fmt.Errorf("overflow %.40q: write %s, %s or %s", q.Overflow, DropOldest, RejectNew, DeadLetterNew)
	case q.MaxAge > MaxDelay:
		return errors.New("the greatest age of a message cannot be over 100 years")
	case q.MaxPriority > MaxPriority:
		return fmt.Errorf("the highest priority is %d, and can be at most %d", q.MaxPriority, MaxPriority)
	case q.DeleteUnusedAfter < 0 || q.DeleteUnusedAfter > MaxDelay:
		return errors.New("the time after which an unused queue is deleted is at least 1 ms, and at most 100 years")
	case q.DeleteUnusedAfter != 0 && prefix == TopicPrefix:
		return errors.New("only a queue can be deleted for being unused")
	}
	return nil
}

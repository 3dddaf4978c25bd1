package fault

import (
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOutcomes(t *testing.T) {
	for err, want := range map[error]Outcome{
		nil:                       Applied,
		CommitFailed.New("stale"): Refused,
		fmt.Errorf("x: %w", NoSuchTable.New("gone")): Refused,
		RateLimited.New("busy"):                      Transient,
		Unavailable.New("down"):                      Transient,
		LoopDetected.New("loop"):                     Transient,
		io.EOF:                                       Unknown,
		Internal.New("broken"):                       Unknown,
		StateUnknown.Wrap(CommitFailed.New("the second attempt"), "the first may land"): Unknown,
	} {
		assert.Equal(t, want, OutcomeOf(err), "%v", err)
	}
}

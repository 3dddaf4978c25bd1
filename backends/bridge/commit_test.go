package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

var (
	errUnclear     = fault.StateUnknown.New("no reply")
	errDown        = fault.Unavailable.New("down")
	errLockTimeout = fault.CommitFailed.New("timed out waiting for the lock")
)

func TestALostReplyIsASuccess(t *testing.T) {
	for _, reply := range []error{errUnclear, io.ErrUnexpectedEOF, context.Canceled, bridge.ErrLostRace} {
		r := newReplica(t, t1)
		r.driver.onChange = once(losingReply(reply))
		swaps := r.driver.swaps.Load()
		s := r.commit(t1, r.load(t1).appended(1))
		r.Equal(s.Metadata, r.peer().load(t1).Metadata, "after %v", reply)
		r.Equal(swaps+1, r.driver.swaps.Load(), "a swap is never resent")
		r.Len(r.stored(s), 2)
	}
}

func TestALostReplyIsFoundBehindLaterCommits(t *testing.T) {
	r := newReplica(t, t1)
	ctx, leave := context.WithCancel(r.ctx)
	r.driver.onChange = func(swap func() error) error {
		r.NoError(swap())
		r.peer().commit(t1, setProperty("later", "x"))
		leave()
		return errUnclear
	}
	r.Equal("x", r.state(r.Commit(ctx, table, t1, setProperty("first", "x"))).Properties["first"])
	r.Len(r.load(t1).Properties, 3)
}

func TestAnUnseenSwapIsUnknownAndKeepsItsFile(t *testing.T) {
	t.Parallel()
	r := newReplica(t, t1)
	base := r.load(t1)
	commit := base.appended(1)
	var delayed func() error
	r.driver.onChange = func(swap func() error) error {
		delayed = swap
		return fault.StateUnknown.Wrap(errDown, "no reply")
	}
	err := r.try(t1, commit)
	r.ErrorIs(err, fault.StateUnknown)
	r.NotErrorIs(err, fault.Unavailable)

	r.NoError(delayed())
	r.Equal([]int64{1}, r.peer().load(t1).history())
	r.Equal([]int64{1}, r.commit(t1, commit).history())
	r.Len(r.stored(base), 2)
}

func TestAResendThatLosesTheRaceToItsFirstAttemptSucceeds(t *testing.T) {
	t.Parallel()
	r := newReplica(t, t1)
	commit := r.load(t1).appended(1)
	var delayed func() error
	r.driver.onChange = func(swap func() error) error {
		delayed = swap
		return errUnclear
	}
	r.ErrorIs(r.try(t1, commit), fault.StateUnknown)

	r.driver.onChange = func(swap func() error) error {
		r.NoError(delayed())
		return swap()
	}
	r.Equal([]int64{1}, r.commit(t1, commit).history())
}

func TestALostRaceThatCannotBeCheckedIsUnknown(t *testing.T) {
	t.Parallel()
	r := newReplica(t, t1)
	r.driver.onChange = func(swap func() error) error {
		r.driver.onRead = failing(errDown)
		return losingReply(bridge.ErrLostRace)(swap)
	}
	r.ErrorIs(r.try(t1, r.load(t1).appended(1)), fault.StateUnknown)
	r.Equal([]int64{1}, r.peer().load(t1).history())
}

func TestADefiniteFailureLeavesNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		onChange, onCreate hook
		want               fault.Kind
	}{
		"lock timeout":     {onChange: failing(errLockTimeout), want: fault.CommitFailed},
		"store down":       {onChange: failing(errDown), want: fault.Unavailable},
		"bucket down":      {onCreate: failing(errDown), want: fault.Unavailable},
		"write reply lost": {onCreate: losingReply(errDown), want: fault.Unavailable},
		"bucket missing":   {onCreate: failing(fault.NotFound.New("no such bucket")), want: fault.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			r := newReplica(t, t1)
			base := r.load(t1)
			r.driver.onChange, r.files.onCreate = tc.onChange, tc.onCreate
			r.Equal(tc.want, fault.From(r.try(t1, base.appended(1))).Kind)
			r.Equal(base.ETag, r.load(t1).ETag)
			r.Len(r.stored(base), 1)
		})
	}
}

func TestAResentCommit(t *testing.T) {
	r := newReplica(t, t1)
	commit := r.load(t1).appended(1)
	first := r.commit(t1, commit)
	r.Equal(first.ETag, r.peer().commit(t1, commit).ETag)
	r.commit(t1, first.appended(2))
	r.Equal([]int64{1, 2}, r.commit(t1, commit).history())

	var reads atomic.Int64
	r.driver.onRead = func(read func() error) error {
		if reads.Add(1) > 1 {
			return errDown
		}
		return read()
	}
	r.False(fault.IsRefusal(r.try(t1, commit)), "a refusal needs proof that the commit has not landed")
}

func TestAResendThatRacesItsFirstAttempt(t *testing.T) {
	for _, instead := range []hook{nil, failing(errLockTimeout)} {
		r := newReplica(t, t1)
		commit := r.load(t1).appended(1)
		r.driver.onChange = once(func(swap func() error) error {
			r.peer().commit(t1, commit)
			return instead.around(swap)
		})
		s := r.commit(t1, commit)
		r.Equal([]int64{1}, s.history())
		r.Len(r.stored(s), 2)
	}
}

func TestALostRaceIsReapplied(t *testing.T) {
	r := newReplica(t, t1)
	racing := func(rival func(peer *replica)) hook {
		return once(func(swap func() error) error {
			rival(r.peer())
			return swap()
		})
	}
	r.driver.onChange = racing(func(peer *replica) { peer.commit(t1, setProperty("rival", "x")) })
	s := r.commit(t1, r.load(t1).appended(1))
	r.Equal("x", s.Properties["rival"])
	r.Equal([]int64{1}, s.history())
	r.Len(r.stored(s), 3, "the loser's file is gone")

	r.driver.onChange = racing(func(peer *replica) { peer.commit(t1, s.appended(2)) })
	r.ErrorContains(r.try(t1, s.appended(3)), "Requirement failed: branch main has changed")
	r.Equal([]int64{1, 2}, r.load(t1).history())
}

func TestSequenceNumbers(t *testing.T) {
	r := newReplica(t, t1, t2)
	r.commit(t1, r.load(t1).appended(1))
	r.commit(t1, commitOf("", snapshotOn("x", 2, 2, "1")))
	stale := commitOf("", snapshotOn("y", 3, 2, "1"))
	r.ErrorIs(r.try(t1, stale), fault.CommitFailed)
	r.ErrorIs(r.CommitAll(r.ctx, []backends.TableChange{{Ident: t2, Commit: setProperty("a", "b")}, {Ident: t1, Commit: stale}}), fault.CommitFailed)
	r.NotContains(r.load(t2).Properties, "a")

	replace := commitOf("", `{"action":"remove-snapshot-ref","ref-name":"main"}`, snapshotOn("main", 4, 2, "null"))
	r.Equal(int64(4), r.commit(t1, replace).Current)
}

func TestCommitsQueueInsteadOfRacing(t *testing.T) {
	r := newReplica(t, t1)
	swaps := r.driver.swaps.Load()
	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() { assert.NoError(t, r.try(t1, setProperty(fmt.Sprint(i), "x"))) })
	}
	group.Wait()
	r.Equal(swaps+20, r.driver.swaps.Load())
	r.Len(r.load(t1).Properties, 21)
}

func TestACallerCanLeaveTheQueue(t *testing.T) {
	r := newReplica(t, t1, t2)
	r.driver.onChange = once(func(swap func() error) error {
		gone, leave := context.WithCancel(r.ctx)
		leave()
		_, err := r.Commit(gone, table, t1, setProperty("waiting", "x"))
		r.ErrorIs(err, fault.Unavailable)
		r.commit(t2, setProperty("other", "x"))
		return swap()
	})
	r.commit(t1, setProperty("first", "x"))
	r.NotContains(r.commit(t1, setProperty("last", "x")).Properties, "waiting")
}

func TestEveryAnswerIsTrueUnderFaults(t *testing.T) {
	t.Parallel()
	first := newReplica(t, t1)
	replicas := []*replica{first, first.peer()}
	var calls atomic.Int64
	for _, r := range replicas {
		r.files.onCreate = func(write func() error) error {
			return []hook{nil, nil, failing(errDown), nil, losingReply(errDown)}[calls.Add(1)%5].around(write)
		}
		r.driver.onChange = func(swap func() error) error {
			return []hook{nil, losingReply(io.EOF), failing(errLockTimeout), nil, losingReply(bridge.ErrLostRace), failing(errDown), nil}[calls.Add(1)%7].around(swap)
		}
	}
	var group sync.WaitGroup
	accepted := make([]int64, 20)
	for writer := range accepted {
		group.Go(func() {
			r := replicas[writer%2]
			for id := int64(writer+1) << 32; accepted[writer] == 0; id++ {
				switch err := r.try(t1, r.load(t1).appended(id)); {
				case err == nil:
					accepted[writer] = id
				case !assert.True(t, errors.Is(err, fault.CommitFailed) || errors.Is(err, fault.Unavailable), "%v", err):
					return
				}
			}
		})
	}
	group.Wait()
	s := first.peer().load(t1)
	first.ElementsMatch(accepted, s.history())
	first.Len(first.stored(s), 1+len(accepted))
}

func TestACommitThatChangesNothingWritesNothing(t *testing.T) {
	r := newReplica(t, t1)
	base, swaps := r.load(t1), r.driver.swaps.Load()
	r.Same(base.Object, r.commit(t1, commitOf("")).Object)
	r.Equal(swaps, r.driver.swaps.Load())
	r.Len(r.stored(base), 1)
}

func TestOldMetadataFiles(t *testing.T) {
	r := newReplica(t, t1)
	var discarded []string
	r.ctx = backends.WithDiscarder(r.ctx, func(_ model.Ident, _ *backends.Object, obsolete []string) { discarded = append(discarded, obsolete...) })
	r.commit(t1, setProperty("write.metadata.previous-versions-max", "1"))
	r.commit(t1, setProperty("a", "1"))
	s := r.commit(t1, setProperty("a", "2"))
	r.Empty(discarded, "none goes unless the table asks")

	r.Len(r.stored(r.commit(t1, setProperty("write.metadata.delete-after-commit.enabled", "true"))), 5, "the bridge deletes none itself")
	r.Len(discarded, 1)
	r.Contains(discarded[0], s.Location+"/metadata/00002-")
}

func TestCompressionAndMetadataPath(t *testing.T) {
	r := newReplica(t, t1)
	folder := r.load(t1).Location + "/elsewhere"
	r.commit(t1, setProperty("write.metadata.path", folder))
	s := r.commit(t1, setProperty("write.metadata.compression-codec", "gzip"))
	r.Regexp(`/elsewhere/00002-.*\.gz\.metadata\.json$`, s.MetadataLocation)
	file, err := os.ReadFile(localPath(s.MetadataLocation))
	r.NoError(err)
	r.Equal([]byte{0x1f, 0x8b}, file[:2])
	r.Equal(s.ETag, r.peer().load(t1).ETag)

	r.ErrorIs(r.try(t1, setProperty("write.metadata.path", "file://"+t.TempDir())), fault.Forbidden)
}

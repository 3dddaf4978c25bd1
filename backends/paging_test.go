package backends

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAWholeListingIsFetchedOnceForItsPages(t *testing.T) {
	upstream, fetches := []string{"d", "b", "a.x", "c", "e"}, 0
	listing := WholeListing{Owner: &upstream, Subject: "tables", Fetch: func() ([]Candidate, error) {
		fetches++
		return Candidates(upstream, false), nil
	}}
	read := func(l WholeListing, token string, want ...string) string {
		t.Helper()
		page, err := l.Page(Page{Token: token, Size: 2})
		require.NoError(t, err)
		require.Equal(t, want, page.Names)
		return page.Next
	}
	second := read(listing, "", "a.x", "b")
	require.Empty(t, read(listing, read(listing, second, "c", "d"), "e"))
	require.Equal(t, 1, fetches)

	upstream = []string{"a", "bb", "z"}
	read(listing, "", "a", "bb")
	read(listing, "b", "bb", "z") // a token of release 0.1.0
	otherSubject, otherOwner := listing, listing
	otherSubject.Subject, otherOwner.Owner = "views", new(int)
	read(otherSubject, second, "bb", "z")
	read(otherOwner, second, "bb", "z")
}

package glue

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/backends"
)

func TestPagesHoldEachNameOnceWhateverGluesBatches(t *testing.T) {
	var want []string
	batches := make([][]string, 7)
	for i, length := range []int{0, 3, 1, 0, 0, 4, 0} {
		for range length {
			want = append(want, fmt.Sprintf("t.%d", 99-len(want))) // Glue promises no order
			batches[i] = append(batches[i], want[len(want)-1])
		}
	}
	fetch := func(token string) (names []string, next string, err error) {
		i, _ := strconv.Atoi(token)
		if i+1 < len(batches) {
			next = strconv.Itoa(i + 1)
		}
		return batches[i], next, nil
	}
	for size := range len(want) + 2 {
		var got []string
		for page, more := (backends.Page{Size: size}), true; more; more = page.Token != "" {
			listing, err := pageOf(page, fetch)
			require.NoError(t, err)
			require.True(t, listing.Next == "" || len(listing.Names) == size)
			got, page.Token = append(got, listing.Names...), listing.Next
		}
		require.ElementsMatch(t, want, got, size)
	}
}

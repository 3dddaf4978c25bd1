package backends

import (
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
)

// Full reports whether enough names are at hand to fill the page and to know that another follows.
func (p Page) Full(names []string) bool { return p.Size > 0 && len(names) > p.Size }

// Cut returns the first page of names, which are sorted and follow the token. The next token is the page's last name.
func (p Page) Cut(names []string) Listing {
	if !p.Full(names) {
		return Listing{Names: names}
	}
	return Listing{Names: names[:p.Size], Next: names[p.Size-1]}
}

// A listing's names are kept for this long after they were fetched, in this much memory for all catalogs.
const (
	listingLifetime = time.Minute
	listingBytes    = 32 << 20
)

// Candidate is a name that may belong in a listing.
type Candidate struct {
	Name string
	// Unsure is set if the backend must look at the object to find out.
	Unsure bool
}

// Candidates makes a Candidate of each name.
func Candidates(names []string, unsure bool) []Candidate {
	candidates := make([]Candidate, len(names))
	for i, name := range names {
		candidates[i] = Candidate{name, unsure}
	}
	return candidates
}

// WholeListing pages an upstream that can only list everything. The first page fetches the names, and its token lets the
// later pages use them too. A replica that lacks them fetches them once, so no page is older than its listing's first.
type WholeListing struct {
	// Owner, a pointer, and Subject keep a token from selecting the names of another listing.
	Owner   any
	Subject string
	Fetch   func() ([]Candidate, error)
	// Select returns the candidates that belong, in order. It may stop once the page is Full. Without it, all belong.
	Select func(candidates []Candidate) ([]string, error)
}

type listingKey struct {
	owner       any
	subject, id string
}

var keptListings = sync.OnceValue(func() *otter.Cache[listingKey, []Candidate] {
	return otter.Must(&otter.Options[listingKey, []Candidate]{
		MaximumWeight:    listingBytes,
		ExpiryCalculator: otter.ExpiryCreating[listingKey, []Candidate](listingLifetime),
		Weigher: func(key listingKey, candidates []Candidate) uint32 {
			size := 256 + len(key.subject)
			for _, candidate := range candidates {
				size += len(candidate.Name) + 32
			}
			return uint32(size)
		},
	})
})

// listingToken is a listing's random id, and the last name that was given.
var listingToken = regexp.MustCompile(`(?s)^([A-Z2-7]{26})\.(.*)$`)

// Page returns one page. A token that is only a name starts a new listing after that name.
func (l WholeListing) Page(page Page) (Listing, error) {
	key, after := listingKey{l.Owner, l.Subject, rand.Text()[:26]}, page.Token
	if parts := listingToken.FindStringSubmatch(page.Token); parts != nil {
		key.id, after = parts[1], parts[2]
	}
	candidates, kept := keptListings().GetIfPresent(key)
	if !kept {
		var err error
		if candidates, err = l.Fetch(); err != nil {
			return Listing{}, err
		}
		slices.SortFunc(candidates, func(a, b Candidate) int { return strings.Compare(a.Name, b.Name) })
	}
	start, found := slices.BinarySearchFunc(candidates, after, func(c Candidate, name string) int { return strings.Compare(c.Name, name) })
	if found {
		start++
	}
	names, err := l.selectNames(candidates[start:], page)
	if err != nil {
		return Listing{}, err
	}
	listing := page.Cut(names)
	if listing.Next != "" {
		if listing.Next = key.id + "." + listing.Next; !kept {
			keptListings().Set(key, candidates)
		}
	}
	return listing, nil
}

func (l WholeListing) selectNames(candidates []Candidate, page Page) (names []string, err error) {
	if l.Select != nil {
		return l.Select(candidates)
	}
	for i := 0; i < len(candidates) && !page.Full(names); i++ {
		names = append(names, candidates[i].Name)
	}
	return names, nil
}

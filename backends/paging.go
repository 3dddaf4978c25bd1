package backends

import "slices"

// After sorts names, and returns those that follow the page's token, for a backend that can only list everything.
func (p Page) After(names []string) []string {
	slices.Sort(names)
	start, found := slices.BinarySearch(names, p.Token)
	if found {
		start++
	}
	return names[start:]
}

// Full reports whether enough names are at hand to fill the page and to know that another follows.
func (p Page) Full(names []string) bool { return p.Size > 0 && len(names) > p.Size }

// Cut returns the first page of names, which are sorted and follow the token. The next token is the page's last name.
func (p Page) Cut(names []string) Listing {
	if !p.Full(names) {
		return Listing{Names: names}
	}
	return Listing{Names: names[:p.Size], Next: names[p.Size-1]}
}

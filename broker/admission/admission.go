// Package admission shares the server out among principals, so that none can exhaust it or shut out the others.
//
// Requests counts the requests in flight, and refuses at once. A Budget counts any other amount, and makes a request wait.
// Connections bounds what clients hold before they have authenticated.
//
// It may import internal.
package admission

import (
	"sync"

	"icebroker/internal/fault"
)

// Requests sheds load before any work is done. A principal may hold no more places than are still free, so one
// alone gets half of them, and there is room for a newcomer however many others are greedy.
type Requests struct {
	mu           sync.Mutex
	places, free int
	held         map[Principal]int
}

// Principal is who holds a share.
type Principal struct{ Realm, Name string }

// NewRequests has room for a number of requests.
func NewRequests(places int) *Requests {
	return &Requests{places: places, free: places, held: map[Principal]int{}}
}

// Enter takes a place, which Leave must give back.
func (a *Requests) Enter(who Principal) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	held := a.held[who]
	switch {
	case a.free == 0:
		return fault.Unavailable.New("The server has too many requests in flight; try again shortly")
	case held >= a.free:
		return fault.RateLimited.New("Principal %s has too many requests in flight; try again shortly", who.Name)
	}
	a.free--
	a.held[who] = held + 1
	return nil
}

// Leave gives back a place.
func (a *Requests) Leave(who Principal) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.free++
	if a.held[who]--; a.held[who] == 0 {
		delete(a.held, who)
	}
}

// InFlight counts the places that are taken.
func (a *Requests) InFlight() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.places - a.free
}

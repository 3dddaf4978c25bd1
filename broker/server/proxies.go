package server

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// behindProxies gives a request that came through trusted proxies the address of their client. It reads
// X-Forwarded-For from the right, because everything to the left of the first untrusted address is that client's word.
func behindProxies(proxies []netip.Prefix, next http.Handler) http.Handler {
	if len(proxies) == 0 {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client := parseAddress(r.RemoteAddr)
		for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
			earlier := parseAddress(strings.TrimSpace(hop))
			if !earlier.IsValid() || !slices.ContainsFunc(proxies, func(proxy netip.Prefix) bool { return proxy.Contains(client) }) {
				break
			}
			client = earlier
		}
		forwarded := *r
		forwarded.RemoteAddr = netip.AddrPortFrom(client, 0).String()
		next.ServeHTTP(w, &forwarded)
	})
}

// parseAddress accepts a port, which some proxies add.
func parseAddress(text string) netip.Addr {
	address, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		address = withPort.Addr()
	}
	return address.Unmap().WithZone("")
}

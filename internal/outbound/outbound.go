// Package outbound connects to addresses that an administrator configures, under one policy: link-local and cloud
// metadata addresses are refused, and redirects never leave the server that was asked.
//
// Dial opens a socket, Client and Transport serve HTTP, and an IdlePool keeps other protocols' connections between
// uses.
//
// It may import internal/settings.
package outbound

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"
)

// ErrRefused is the cause of every refusal by the policy.
var ErrRefused = errors.New("link-local and cloud metadata addresses are refused")

var refused = []netip.Prefix{
	netip.MustParsePrefix("169.254.0.0/16"),         // link-local: most clouds' metadata and container credentials
	netip.MustParsePrefix("fe80::/10"),              // link-local
	netip.MustParsePrefix("100.100.100.200/32"),     // Alibaba Cloud
	netip.MustParsePrefix("168.63.129.16/32"),       // Azure's host agent
	netip.MustParsePrefix("192.0.0.192/32"),         // Oracle Cloud
	netip.MustParsePrefix("fd00:c1::a9fe:a9fe/128"), // Oracle Cloud
	netip.MustParsePrefix("fd00:ec2::/32"),          // AWS
	netip.MustParsePrefix("fd20:ce::254/128"),       // Google Cloud
	netip.MustParsePrefix("fd00:a9fe:a9fe::1/128"),  // Akamai
	netip.MustParsePrefix("fd00:42::42/128"),        // Scaleway
}

// embeddings gives the offset of the IPv4 address in each kind of IPv6 address that leads to one.
var embeddings = map[netip.Prefix]int{
	netip.MustParsePrefix("::/96"):           12, // IPv4-compatible
	netip.MustParsePrefix("::ffff:0:0/96"):   12, // IPv4-mapped
	netip.MustParsePrefix("::ffff:0:0:0/96"): 12, // IPv4-translated
	netip.MustParsePrefix("64:ff9b::/96"):    12, // NAT64
	netip.MustParsePrefix("64:ff9b:1::/48"):  12, // local NAT64
	netip.MustParsePrefix("2002::/16"):       2,  // 6to4
}

// The check sees the very address that is about to be connected, so a name cannot change its answer in between.
var dialer = net.Dialer{Timeout: 10 * time.Second, Control: checkSocket}

// Dial connects like a net.Dialer, unless the policy refuses the address that the name resolves to.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return dialer.DialContext(ctx, network, address)
}

func checkSocket(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	return check(target.Addr())
}

func check(address netip.Addr) error {
	plain := address.WithZone("")
	for prefix, offset := range embeddings {
		if prefix.Contains(plain) {
			plain = netip.AddrFrom4([4]byte(plain.AsSlice()[offset:]))
		}
	}
	if slices.ContainsFunc(refused, func(prefix netip.Prefix) bool { return prefix.Contains(plain) }) {
		return fmt.Errorf("%s: %w", address, ErrRefused)
	}
	return nil
}

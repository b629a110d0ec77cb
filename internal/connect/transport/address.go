package transport

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pqwire/pqwire/conninfo"
	"github.com/pqwire/pqwire/internal/connect/setting"
)

// Host is one entry of the host, hostaddr and port lists.
type Host struct {
	Name string     // a host name, an IP address or a socket directory
	Addr netip.Addr // if valid, dialled in place of Name
	Port int
	// BadAddr says that hostaddr was given but is no address. Name must not be
	// dialled in its place.
	BadAddr bool
}

// Address is one place to dial.
type Address struct {
	Network string // "tcp" or "unix"
	Address string
	Name    string // what the certificate must match; empty with hostaddr alone
}

// ParseHosts reads the host, hostaddr and port lists of completed options.
func ParseHosts(options conninfo.Options) ([]Host, error) {
	entries, err := options.Hosts()
	if err != nil {
		return nil, err
	}
	hosts := make([]Host, len(entries))
	bad := 0
	for i, entry := range entries {
		hosts[i].Name = entry.Name
		if hosts[i].Port, err = entry.PortNumber(); err != nil {
			// As in libpq, only this host fails, in Resolve. The others are still tried.
			hosts[i].Port = -1
		}
		if entry.Addr == "" {
			continue
		}
		hosts[i].Addr = parseAddr(entry.Addr)
		if hosts[i].BadAddr = !hosts[i].Addr.IsValid(); hosts[i].BadAddr {
			bad++
		}
	}
	if bad == len(hosts) {
		return nil, setting.Invalid("hostaddr", entries[0].Addr, wantAddr)
	}
	return hosts, nil
}

const wantAddr = "a numeric IP address, and put names in host"

// parseAddr reads an IP address as getaddrinfo does, which also takes "127.1",
// "0" and parts in octal or hexadecimal. The result is invalid if text is none.
func parseAddr(text string) netip.Addr {
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr
	}
	parts := strings.Split(text, ".")
	if len(parts) > 4 || strings.ContainsAny(text, "_oO") {
		return netip.Addr{}
	}
	var value uint64
	for i, part := range parts {
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i // the last part fills what is left
		}
		n, err := strconv.ParseUint(part, 0, bits)
		if err != nil || strings.HasPrefix(strings.ToLower(part), "0b") {
			return netip.Addr{}
		}
		value = value<<bits | n
	}
	return netip.AddrFrom4([4]byte{byte(value >> 24), byte(value >> 16), byte(value >> 8), byte(value)})
}

// IsSocketDir reports whether a host name stands for a Unix-domain socket: an
// absolute path, or "@" and a name in the abstract namespace.
func IsSocketDir(name string) bool {
	return strings.HasPrefix(name, "/") || strings.HasPrefix(name, "@") || filepath.IsAbs(name)
}

// Resolve returns the addresses of host, at least one, in the order to try.
func (s *Settings) Resolve(ctx context.Context, host Host) ([]Address, error) {
	if host.Port < 1 || host.Port > math.MaxUint16 {
		return nil, errors.New("invalid port: use a number from 1 to 65535")
	}
	port := strconv.Itoa(host.Port)
	tcp := func(target string) Address {
		return Address{Network: "tcp", Address: net.JoinHostPort(target, port), Name: host.Name}
	}
	if host.Addr.IsValid() {
		return []Address{tcp(host.Addr.String())}, nil
	}
	if host.BadAddr {
		return nil, errors.New("invalid hostaddr: use " + wantAddr)
	}
	if IsSocketDir(host.Name) {
		return []Address{{Network: "unix", Address: host.Name + "/.s.PGSQL." + port}}, nil
	}
	if addr := parseAddr(host.Name); addr.IsValid() {
		return []Address{tcp(addr.String())}, nil
	}
	lookup := s.Lookup
	if lookup == nil && s.Dial != nil {
		// A tunnel or proxy may know names that this machine does not.
		return []Address{tcp(host.Name)}, nil
	}
	if lookup == nil {
		lookup = net.DefaultResolver.LookupHost
	}
	found, err := lookup(ctx, host.Name)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("host name %q has no address", host.Name)
	}
	addresses := make([]Address, len(found))
	for i, ip := range found {
		addresses[i] = tcp(ip)
	}
	return addresses, nil
}

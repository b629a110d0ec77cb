package transport

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pqwire/pqwire/internal/setting"
)

// DefaultPort is the port of a Host that names none.
const DefaultPort = 5432

// Host is one entry of the host, hostaddr and port lists.
type Host struct {
	Name string     // a host name, an IP address or a socket directory
	Addr netip.Addr // if valid, dialled in place of Name
	Port uint16
}

// Address is one place to dial.
type Address struct {
	Network string // "tcp" or "unix"
	Address string
	Name    string // what the certificate must match; empty with hostaddr alone
}

// ParseHosts pairs up the host, hostaddr and port lists of resolved
// conninfo.Options. An entry with neither name nor address gets defaultHost.
func ParseHosts(options map[string]string, defaultHost string) ([]Host, error) {
	names, addrs, ports := split(options["host"]), split(options["hostaddr"]), split(options["port"])
	if len(names) > 0 && len(addrs) > 0 && len(names) != len(addrs) {
		return nil, fmt.Errorf("could not match %d host names to %d hostaddr values", len(names), len(addrs))
	}
	hosts := make([]Host, max(len(names), len(addrs), 1))
	if len(ports) > 1 && len(ports) != len(hosts) {
		return nil, fmt.Errorf("could not match %d port numbers to %d hosts", len(ports), len(hosts))
	}
	for i := range hosts {
		host := &hosts[i]
		if len(names) > 0 {
			host.Name = names[i]
		}
		if strings.ContainsAny(host.Name, "@=") && !IsSocketDir(host.Name) {
			// Not quoted: this is what a URI leaves of a password with an "@" in it.
			return nil, fmt.Errorf(`host number %d holds an "@" or "=": in a URI, write an "@" in the user name or password as %%40`, i+1)
		}
		if len(addrs) > 0 && addrs[i] != "" {
			addr, err := netip.ParseAddr(addrs[i])
			if err != nil {
				r := setting.Reader{Options: map[string]string{"hostaddr": addrs[i]}}
				r.Reject("hostaddr", "a numeric IP address, and put names in host")
				return nil, r.Err()
			}
			host.Addr = addr
		} else if host.Name == "" {
			host.Name = defaultHost
		}
		host.Port = DefaultPort
		if len(ports) == 0 {
			continue
		}
		if text := strings.TrimSpace(ports[min(i, len(ports)-1)]); text != "" {
			port, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 10, 16)
			if err != nil || port == 0 {
				// Not quoted: in postgres://user:pass/word@host the "port" is half a password.
				return nil, fmt.Errorf(`invalid port for host number %d: use a number from 1 to 65535 (in a URI, write a "/" in the password as %%2F)`, i+1)
			}
			host.Port = uint16(port)
		}
	}
	return hosts, nil
}

func split(list string) []string {
	if list == "" {
		return nil
	}
	return strings.Split(list, ",")
}

// IsSocketDir reports whether a host name stands for a Unix-domain socket: an
// absolute path, or "@" and a name in the abstract namespace.
func IsSocketDir(name string) bool {
	return strings.HasPrefix(name, "/") || strings.HasPrefix(name, "@") || filepath.IsAbs(name)
}

// Resolve returns the addresses of host, at least one, in the order to try.
func (s *Settings) Resolve(ctx context.Context, host Host) ([]Address, error) {
	port := strconv.Itoa(int(host.Port))
	tcp := func(target string) Address {
		return Address{Network: "tcp", Address: net.JoinHostPort(target, port), Name: host.Name}
	}
	if host.Addr.IsValid() {
		return []Address{tcp(host.Addr.String())}, nil
	}
	if IsSocketDir(host.Name) {
		return []Address{{Network: "unix", Address: host.Name + "/.s.PGSQL." + port}}, nil
	}
	lookup := s.Lookup
	if _, err := netip.ParseAddr(host.Name); err == nil || lookup == nil && s.Dial != nil {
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

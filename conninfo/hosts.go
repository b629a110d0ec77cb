package conninfo

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pqwire/pqwire/internal/connect/keyword"
)

// Host is one entry of the host, hostaddr and port lists.
type Host struct {
	// Name is a host name, an IP address, a socket directory, or "@" and the name
	// of an abstract socket. It is empty only if Addr is set.
	Name string
	// Addr is the IP address to dial in place of looking up Name, or empty.
	Addr string
	// Port is the port as it was written, since the password file is matched
	// against that text. It is never empty.
	Port string
}

var errPortRange = errors.New("port must be between 1 and 65535")

// PortNumber returns the port as a number. Its errors never quote the port,
// which is where a URI's password lands when the "@" after it is missing.
func (h Host) PortNumber() (int, error) {
	n, ok := parseInt(h.Port)
	if !ok {
		return 0, errors.New(`port is not a number; in a service file, remove any quotes or comment from it; in a URI, write "/" in a user name or password as %2F and "@" as %40, and put an IPv6 address in brackets`)
	}
	if n < 1 || n > 65535 {
		return 0, errPortRange
	}
	return n, nil
}

// parseInt reads a number as libpq does: 32 bits, with blanks around it allowed.
func parseInt(s string) (int, bool) {
	n, err := strconv.ParseInt(strings.Trim(s, blanks), 10, 32)
	return int(n), err == nil
}

// Hosts returns the hosts to try, in the order given; there is at least one.
// An entry with no port has 5432. An entry with neither name nor address has
// the default: /var/run/postgresql if that exists, otherwise /tmp, and on
// Windows localhost.
func (o Options) Hosts() ([]Host, error) {
	names := strings.Split(o["host"], ",")
	addrs := strings.Split(o["hostaddr"], ",")
	ports := strings.Split(o["port"], ",")
	if o["host"] != "" && o["hostaddr"] != "" && len(names) != len(addrs) {
		return nil, fmt.Errorf("host has %d entries and hostaddr has %d; give one address for each host", len(names), len(addrs))
	}
	hosts := make([]Host, max(len(names), len(addrs)))
	if len(ports) != 1 && len(ports) != len(hosts) {
		return nil, fmt.Errorf("port has %d entries and host has %d; give one port, or one for each host", len(ports), len(hosts))
	}
	for i := range hosts {
		// A list of one entry serves every host.
		h := Host{Name: names[i%len(names)], Addr: addrs[i%len(addrs)], Port: cmp.Or(ports[i%len(ports)], keyword.Libpq["port"].Default)}
		if h.Name == "" && h.Addr == "" {
			h.Name = thisSystem().defaultHost()
		}
		hosts[i] = h
	}
	return hosts, nil
}

package types

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
)

var errAddressZone = errors.New("PostgreSQL does not store the zone of an IPv6 address")

func appendAddr(dst []byte, addr netip.Addr) (out []byte, null bool, err error) {
	if addr.Zone() != "" {
		return nil, false, errAddressZone
	}
	return addr.AppendTo(dst), !addr.IsValid(), nil
}

func appendPrefix(dst []byte, prefix netip.Prefix) (out []byte, null bool, err error) {
	if prefix == (netip.Prefix{}) {
		return dst, true, nil
	}
	if !prefix.IsValid() {
		return nil, false, errRange
	}
	return prefix.AppendTo(dst), false, nil
}

// appendAddressBytes writes a net.IP or a net.HardwareAddr. They are byte
// slices too, and a bytea gets them as such.
func appendAddressBytes(dst []byte, oid OID, raw []byte, hardware bool) (out []byte, null bool, err error) {
	switch {
	case raw == nil:
		return dst, true, nil
	case oid == untyped:
		return nil, false, ErrNeedsType
	case oid == ByteaOID:
		return append(dst, raw...), false, nil
	case hardware:
		return appendMAC(dst, raw), false, nil
	}
	addr, ok := netip.AddrFromSlice(raw)
	if !ok {
		return nil, false, errors.New("an IP address has 4 or 16 bytes")
	}
	return appendAddr(dst, addr.Unmap()) // net.IP keeps IPv4 addresses in 16 bytes
}

func appendMAC(dst, mac []byte) []byte {
	for i, b := range mac {
		if i > 0 {
			dst = append(dst, ':')
		}
		dst = append(dst, hexDigits[b>>4], hexDigits[b&15])
	}
	return dst
}

// parseInet reads an address with an optional prefix length.
func parseInet(text []byte) (netip.Prefix, bool) {
	if containsByte(text, '/') {
		prefix, err := netip.ParsePrefix(string(text))
		return prefix, err == nil
	}
	addr, err := netip.ParseAddr(string(text))
	return netip.PrefixFrom(addr, addr.BitLen()), err == nil && addr.Zone() == ""
}

// decodeNetwork fills one of the address types of net and net/netip.
func (s *Settings) decodeNetwork(oid OID, format Format, src []byte, dest any) error {
	text, err := s.text(oid, format, src)
	if err != nil {
		return err
	}
	if d, ok := dest.(*net.HardwareAddr); ok {
		mac, err := net.ParseMAC(string(text))
		if err != nil {
			return errMismatch
		}
		*d = mac
		return nil
	}
	prefix, ok := parseInet(text)
	if !ok {
		return errMismatch
	}
	addr := prefix.Addr()
	switch d := dest.(type) {
	case *netip.Prefix:
		*d = prefix
		return nil
	case *net.IPNet:
		*d = net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(prefix.Bits(), addr.BitLen())}
		return nil
	}
	if !prefix.IsSingleIP() {
		return errors.New("the value has a netmask; scan into a netip.Prefix")
	}
	switch d := dest.(type) {
	case *netip.Addr:
		*d = addr
	case *net.IP:
		*d = addr.AsSlice()
	}
	return nil
}

// The server's own numbers for the address families.
const (
	familyIPv4 = 2
	familyIPv6 = 3
)

func inetToBinary(dst []byte, oid OID, text []byte) ([]byte, error) {
	prefix, ok := parseInet(text)
	if !ok || (oid == CIDROID && prefix != prefix.Masked()) {
		return nil, ErrNeedsText
	}
	addr, family := prefix.Addr(), byte(familyIPv6)
	if addr.Is4() {
		family = familyIPv4
	}
	dst = appendBinaryBool(append(dst, family, byte(prefix.Bits())), oid == CIDROID)
	return addr.AppendBinary(append(dst, byte(addr.BitLen()/8)))
}

func inetToText(dst []byte, oid OID, src []byte) ([]byte, error) {
	if len(src) < 4 {
		return nil, ErrMalformed
	}
	bits, raw := int(src[1]), src[4:]
	addr, ok := netip.AddrFromSlice(raw)
	if !ok || int(src[3]) != len(raw) || bits > addr.BitLen() {
		return nil, ErrMalformed
	}
	if addr.Is6() && [12]byte(raw) == [12]byte{} && raw[12]|raw[13] != 0 {
		// The server keeps the old notation of IPv4-compatible addresses.
		dst = netip.AddrFrom4([4]byte(raw[12:])).AppendTo(append(dst, "::"...))
	} else {
		dst = addr.AppendTo(dst)
	}
	if oid == CIDROID || bits != addr.BitLen() {
		dst = strconv.AppendInt(append(dst, '/'), int64(bits), 10)
	}
	return dst, nil
}

func macLength(oid OID) int {
	if oid == Macaddr8OID {
		return 8
	}
	return 6
}

func macToBinary(dst []byte, oid OID, text []byte) ([]byte, error) {
	mac, err := net.ParseMAC(string(text))
	if err != nil || len(mac) != macLength(oid) || text[2] != ':' {
		return nil, ErrNeedsText
	}
	return append(dst, mac...), nil
}

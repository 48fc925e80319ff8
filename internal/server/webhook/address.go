package webhook

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

const notAllowed = "is a loopback, private or link-local address; an operator can allow it with --webhook-allow"

var errNotAllowed = errors.New("the receiver's address " + notAllowed)

// Allowed lists the ranges that webhooks may call although they are not public.
type Allowed []netip.Prefix

var (
	// notPublic has the ranges that netip counts as global and not private, but that lead into a local network.
	notPublic = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),    // Carrier-grade NAT, and some clouds' metadata.
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's agent on the host.
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/32"), // Teredo, which wraps an IPv4 address.
		netip.MustParsePrefix("2002::/16"), // 6to4, which does too.
	}
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
)

// Permits reports whether a webhook may connect to an address.
func (a Allowed) Permits(address netip.Addr) bool {
	address = address.WithZone("").Unmap()
	contains := func(prefix netip.Prefix) bool { return prefix.Contains(address) }
	switch {
	case slices.ContainsFunc(a, contains):
		return true
	case nat64.Contains(address):
		return Allowed(nil).Permits(netip.AddrFrom4([4]byte(address.AsSlice()[12:])))
	case address.Is6() && !globalIPv6.Contains(address):
		return false
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && !slices.ContainsFunc(notPublic, contains)
}

// endsInNumber matches a host such as 127.1 or 0x7f000001, which some resolvers take for an address.
var endsInNumber = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)

// CheckURL refuses a URL that no delivery could be sent to. It looks up no name: what a name stands for can change,
// so that is checked for each connection. field names the URL in the caller's request.
func (a Allowed) CheckURL(field, text string) error {
	invalid := func(format string, args ...any) error {
		return refusal.New(refusal.Invalid, field+": "+format, args...)
	}
	target, err := url.Parse(text)
	if err != nil {
		return invalid("%.200s", errors.Unwrap(err))
	}
	host := strings.TrimSuffix(strings.ToLower(target.Hostname()), ".")
	if target.Scheme != "http" && target.Scheme != "https" || host == "" {
		return invalid("it must be of the form https://HOST/PATH or http://HOST/PATH")
	}
	if port, err := strconv.ParseUint(target.Port(), 10, 16); target.Port() != "" && (err != nil || port == 0) {
		return invalid("its port must be from 1 to 65535")
	}
	address, err := netip.ParseAddr(host)
	isLocalhost := host == "localhost" || strings.HasSuffix(host, ".localhost")
	switch {
	case strings.Contains(text, " "):
		return invalid("it has a space; write that as %%20")
	case err == nil && !a.Permits(address),
		isLocalhost && !a.Permits(netip.AddrFrom4([4]byte{127, 0, 0, 1})) && !a.Permits(netip.IPv6Loopback()):
		return invalid("its host %q %s", host, notAllowed)
	case err != nil && endsInNumber.MatchString(host):
		return invalid("its host %.80q is neither a name nor an address in the usual form", host)
	}
	return nil
}

// Origin returns only the scheme and host of a URL, since the rest is often a secret.
func Origin(text string) string {
	target, err := url.Parse(text)
	if err != nil {
		return ""
	}
	return target.Scheme + "://" + target.Host
}

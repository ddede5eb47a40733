// Package egress dials addresses that users wrote, and keeps those from reaching a node's own services.
package egress

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"syscall"
	"time"
)

// ErrForbiddenAddress is why a dial to a link-local or metadata address fails.
var ErrForbiddenAddress = errors.New("link-local and cloud metadata addresses are refused")

// forbidden are the metadata services outside the link-local ranges, and NAT64's view of those ranges.
var forbidden = []netip.Prefix{
	netip.MustParsePrefix("fd00:ec2::/64"),
	netip.MustParsePrefix("fd20:ce::254/128"),
	netip.MustParsePrefix("100.100.100.200/32"),
	netip.MustParsePrefix("168.63.129.16/32"),
	netip.MustParsePrefix("64:ff9b::a9fe:0/112"),
}

// Dialer checks each address after DNS resolution, so that no name can lead around the check.
func Dialer() *net.Dialer {
	return &net.Dialer{Timeout: 5 * time.Second, Control: checkAddress}
}

func checkAddress(_, address string, _ syscall.RawConn) error {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	ip := parsed.Addr().Unmap().WithZone("")
	if ip.IsLinkLocalUnicast() || ip.IsMulticast() || slices.ContainsFunc(forbidden, func(p netip.Prefix) bool { return p.Contains(ip) }) {
		return ErrForbiddenAddress
	}
	return nil
}

// Roots reads PEM certificates. No text gives nil, which stands for the system's roots.
func Roots(caBundle string) (*x509.CertPool, error) {
	if caBundle == "" {
		return nil, nil //nolint:nilnil // As crypto/tls reads it.
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(caBundle)) {
		return nil, errors.New("caBundle holds no readable PEM certificate")
	}
	return pool, nil
}

// HTTPClient dials through Dialer, follows no redirect and gives up after ten seconds. It honours
// HTTPS_PROXY: its addresses are ones that an administrator wrote or allowed.
func HTTPClient(caBundle string) (*http.Client, error) {
	roots, err := Roots(caBundle)
	if err != nil {
		return nil, err
	}
	return &http.Client{
		Timeout:       10 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         Dialer().DialContext,
			TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			MaxIdleConnsPerHost: 32,
			// Shorter than a draining server's notice, so that no idle connection outlives it.
			IdleConnTimeout: 4 * time.Second,
		},
	}, nil
}

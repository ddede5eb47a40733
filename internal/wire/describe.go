package wire

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"syscall"

	"github.com/chokepoint-operator/chokepoint/internal/egress"
)

// Describe puts an error from Do or Next into words that stay the same for as long as the cause
// does, with no port numbers or times in them.
func Describe(err error) string {
	if _, isDial := errors.AsType[DialError](err); !isDial {
		return err.Error()
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host name does not resolve"
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "its TLS certificate is signed by an authority that is not trusted"
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "its TLS certificate is for another host name"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its TLS certificate has expired, or is not valid"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "it does not speak TLS, though its URL begins with https"
	}
	switch {
	case errors.Is(err, egress.ErrForbiddenAddress):
		return egress.ErrForbiddenAddress.Error()
	case errors.Is(err, syscall.ECONNREFUSED):
		return "the connection was refused"
	case isTimeout(err):
		return "connecting timed out"
	default:
		return "no connection could be made"
	}
}

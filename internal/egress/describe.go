package egress

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"syscall"
)

// Describe says why a request failed. It quotes nothing that the other side sent, and leaves out
// the ports and times that would make each repeat an Incident of its own.
func Describe(err error) string {
	if errors.Is(err, ErrForbiddenAddress) {
		return ErrForbiddenAddress.Error()
	}
	if _, is := errors.AsType[*net.DNSError](err); is {
		return "its host name does not resolve"
	}
	if _, is := errors.AsType[x509.UnknownAuthorityError](err); is {
		return "its TLS certificate is signed by an authority that is not trusted"
	}
	if _, is := errors.AsType[x509.HostnameError](err); is {
		return "its TLS certificate is for another host name"
	}
	if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return "its TLS certificate has expired, or is not valid"
	}
	if _, is := errors.AsType[tls.RecordHeaderError](err); is || errors.Is(err, http.ErrSchemeMismatch) {
		return "it does not speak TLS, though its URL begins with https"
	}
	if failure, is := errors.AsType[net.Error](err); is && failure.Timeout() {
		return "it did not answer in time"
	}
	if errno, is := errors.AsType[syscall.Errno](err); is {
		return errno.Error()
	}
	return "the connection broke, or did not speak HTTP"
}

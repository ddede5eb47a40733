package egress

import (
	"crypto/tls"
	"errors"
	"net"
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
	if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return "its certificate is not trusted, has expired or is for another name"
	}
	if failure, is := errors.AsType[net.Error](err); is && failure.Timeout() {
		return "it did not answer in time"
	}
	if errno, is := errors.AsType[syscall.Errno](err); is {
		return errno.Error()
	}
	return "the connection broke, or did not speak HTTP"
}

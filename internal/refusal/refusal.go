// Package refusal describes why a request was refused. Administrators read it in Incidents and
// audit lines; the caller gets only a reference code.
package refusal

import (
	"errors"
	"fmt"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

// Refusal is a cause and its remedy. Its text must hold no token, key or argument value.
type Refusal struct {
	Reason  v1alpha1.Reason `json:"reason"`
	Message string          `json:"message"`
	Fix     string          `json:"fix,omitempty"`
	// RetryAfter is when asking again may help, for a passing cause.
	RetryAfter time.Duration `json:"-"`
}

// New makes a refusal whose message is formatted.
func New(reason v1alpha1.Reason, format string, args ...any) *Refusal {
	return &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// WithFix names the change that would allow the request.
func (r *Refusal) WithFix(format string, args ...any) *Refusal {
	r.Fix = fmt.Sprintf(format, args...)
	return r
}

// From returns the refusal in err, or makes one of err with the given reason.
func From(err error, otherwise v1alpha1.Reason) *Refusal {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r
	}
	return New(otherwise, "%v", err)
}

func (r *Refusal) Error() string { return string(r.Reason) + ": " + r.Message }

// IsOutage tells "is down" from "may not".
func (r *Refusal) IsOutage() bool {
	switch r.Reason {
	case v1alpha1.ReasonOverloaded, v1alpha1.ReasonProxyUnavailable, v1alpha1.ReasonServerUnavailable,
		v1alpha1.ReasonServerTimeout, v1alpha1.ReasonBadServerReply, v1alpha1.ReasonCredentialRejected,
		v1alpha1.ReasonCredentialMisconfigured, v1alpha1.ReasonBrokerUnavailable,
		v1alpha1.ReasonProviderUnavailable, v1alpha1.ReasonReplayStoreUnavailable:
		return true
	default:
		return false
	}
}

package controllers

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Reasons for Ready being false.
const (
	reasonProgressing        = "Progressing"
	reasonNameTaken          = "NameTaken"
	reasonWriteRefused       = "WriteRefused"
	reasonKeysUnreadable     = "KeysUnreadable"
	reasonNoKey              = "NoKey"
	reasonSecretUnusable     = "SecretUnusable"
	reasonPolicyNotWritten   = "PolicyNotWritten"
	reasonPolicyFull         = "PolicyFull"
	reasonCertManagerMissing = "CertManagerMissing"
	reasonProxyUnavailable   = "ProxyUnavailable"
	reasonAgentNotFound      = "AgentNotFound"
	reasonServerNotFound     = "ServerNotFound"
	reasonClash              = "Clash"
	reasonInvalidServiceWhen = "InvalidServiceWhen"
	reasonDiscoveryFailed    = "DiscoveryFailed"
)

// problem is why an object is not ready. Any other error is taken to pass, and stays out of status.
type problem struct {
	reason, message string
	// stalled is true if someone has to act.
	stalled bool
	// unwatched is true if no event will say that the cause has gone.
	unwatched bool
}

func (p *problem) Error() string { return p.message }

func waiting(reason, format string, args ...any) *problem {
	return &problem{reason: reason, message: fmt.Sprintf(format, args...)}
}

func stalled(reason, format string, args ...any) *problem {
	return &problem{reason: reason, message: fmt.Sprintf(format, args...), stalled: true}
}

func (p *problem) polled() *problem {
	p.unwatched = true
	return p
}

// problemIn returns what status should say of an error, or nil.
func problemIn(err error) *problem {
	if found, ok := errors.AsType[*problem](err); ok {
		return found
	}
	switch {
	case apierrors.IsInvalid(err):
		return stalled(reasonWriteRefused, "%v", err)
	case apierrors.IsForbidden(err):
		return waiting(reasonWriteRefused, "%v", err)
	}
	return nil
}

// step reconciles one object. It returns when it must run again though nothing changes, or the zero time.
type step func(ctx context.Context, key types.NamespacedName) (next time.Time, err error)

// Reconcile sorts failures into those to retry, to poll for, and to wait out.
func (s step) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	next, err := s(ctx, request.NamespacedName)
	found, isProblem := errors.AsType[*problem](err)
	switch {
	case err == nil, ctx.Err() != nil, apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		next = time.Now().Add(10 * time.Millisecond)
	case isProblem && found.unwatched:
		next = earliest(next, time.Now().Add(longestRetry))
	case isProblem:
	case apierrors.IsInvalid(err):
		// An admission policy may be the cause, and no event says when that changes.
		log.FromContext(ctx).Error(err, "The API server refused a write")
		next = earliest(next, time.Now().Add(5*time.Minute))
	default:
		return reconcile.Result{}, err
	}
	if next.IsZero() {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: max(time.Until(next), time.Millisecond)}, nil
}

// earliest ignores zero times.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

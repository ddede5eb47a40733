package brokerage

import (
	"errors"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

// rejection is a client that was turned down on a consent page, under one Revision.
type rejection struct {
	revision string
	cause    *refusal.Refusal
}

// NoteRejection keeps err for TakeRejection, if it says that a client is misconfigured. Only a proxy
// can put that in status, and the pages have none to tell.
func (s *Service) NoteRejection(target *Target, err error) {
	if cause, is := errors.AsType[*refusal.Refusal](err); is && cause.Reason == v1alpha1.ReasonCredentialMisconfigured {
		s.rejections.Store(target.Server.UID, rejection{target.Revision(), cause})
	}
}

// TakeRejection returns what was noted, unless the settings have changed since. It does so once, so
// that a fix made at the other party can be tried at once.
func (s *Service) TakeRejection(target *Target) error {
	if noted, found := s.rejections.LoadAndDelete(target.Server.UID); found && noted.(rejection).revision == target.Revision() {
		return noted.(rejection).cause
	}
	return nil
}

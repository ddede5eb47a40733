package grant

import (
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

const (
	// OrphanGrace is how long a grant waits for its IdentityProvider, or for an McpServer that this
	// replica never saw. A restore from backup brings Secrets back before those.
	OrphanGrace = time.Hour
	sweepEvery  = time.Minute
	// sweepPause gathers a burst of changes into one sweep.
	sweepPause = 100 * time.Millisecond
)

// Resources are what grants are bound to. A lookup returns nil for one that does not exist.
type Resources interface {
	Server(namespace, name string) *v1alpha1.McpServer
	Provider(name string) *v1alpha1.IdentityProvider
	Blocks(subject string) bool
}

// Changed asks for a sweep, after an McpServer or IdentityProvider has changed. It never blocks.
func (s *Store) Changed() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// Run follows the grants and drops those that no longer hold, until ctx ends. Every replica may run
// it. resources must be complete by then.
func (s *Store) Run(ctx context.Context, resources Resources) {
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { s.watched.RunWithContext(ctx) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
		case <-time.After(sweepEvery):
		}
		s.sweep(ctx, resources)
		time.Sleep(sweepPause)
	}
}

// sighting is what this replica has learnt about one Secret.
type sighting struct {
	server        types.UID
	orphanedSince time.Time
}

func (s *Store) forget(deleted any) {
	if missed, ok := deleted.(cache.DeletedFinalStateUnknown); ok {
		deleted = missed.Obj
	}
	if secret, ok := deleted.(*corev1.Secret); ok {
		s.sightings.Delete(secret.UID)
	}
}

func (s *Store) sweep(ctx context.Context, resources Resources) {
	for _, object := range s.watched.GetStore().List() {
		secret := object.(*corev1.Secret)
		seen, _ := s.sightings.LoadOrStore(secret.UID, &sighting{})
		if why := seen.(*sighting).judge(secret, resources, time.Now()); why != "" {
			if err := s.drop(ctx, secret, why); apierrors.IsConflict(err) {
				s.Changed()
			} else if err != nil && ctx.Err() == nil {
				s.log.Error("Could not drop a grant", "name", secret.Name, "error", err)
			}
		}
	}
}

// judge says why a grant must go, or nothing if it may stay.
func (seen *sighting) judge(secret *corev1.Secret, resources Resources, now time.Time) string {
	grant := summarize(&secret.ObjectMeta)
	namespace, name, _ := strings.Cut(grant.Server, "/")
	server, provider := resources.Server(namespace, name), resources.Provider(grant.Provider)
	if seen.server == "" && server != nil {
		seen.server = server.UID
	}
	switch {
	case resources.Blocks(grant.Subject):
		return "the person is blocked"
	case seen.server != "" && (server == nil || server.UID != seen.server):
		return "its McpServer was deleted"
	case server != nil && server.Spec.Credential.Consent == nil:
		return "its McpServer no longer uses Consent"
	case server == nil || provider == nil:
		if seen.orphanedSince.IsZero() {
			seen.orphanedSince = now
		}
		if now.Sub(seen.orphanedSince) >= OrphanGrace {
			return "its McpServer or IdentityProvider does not exist"
		}
	case Bind(provider, server, grant.Subject).digest != secret.Annotations[bindingAnnotation]:
		return "the server's origin, the client, the scopes or the issuer changed"
	default:
		seen.orphanedSince = time.Time{}
	}
	return ""
}

package grant

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"

	"github.com/chokepoint-operator/chokepoint/internal/seal"
)

// Caps on one replica's requests to the API server.
const (
	requestsPerSecond = 100
	// confirmationsPerSecond is for making sure that a grant which the watch has not shown is absent.
	confirmationsPerSecond = 20
)

// ErrNone says that the person has no usable grant, and must connect their account.
var ErrNone = errors.New("there is no grant")

// Store is one replica's access to the grants. It is safe for concurrent use.
type Store struct {
	namespace     string
	secrets       coreclient.SecretInterface
	watched       cache.SharedInformer
	box           seal.Box[record]
	confirmations *rate.Limiter
	changed       chan struct{}
	log           *slog.Logger
	// sightings maps the UID of a Secret to its *sighting, which only sweeps modify.
	sightings sync.Map
}

// NewStore returns a store that follows the grants once Run is called. secret returns the Secret of
// the token service's token.KeySet.
func NewStore(config *rest.Config, stateNamespace string, secret func() []byte, log *slog.Logger) (*Store, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = requestsPerSecond, 2*requestsPerSecond
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	grants := cache.NewFilteredListWatchFromClient(core.RESTClient(), "secrets", stateNamespace, func(options *metav1.ListOptions) {
		options.LabelSelector = labels.Set(Labels()).String()
	})
	s := &Store{
		namespace: stateNamespace, secrets: core.Secrets(stateNamespace), watched: cache.NewSharedInformer(grants, &corev1.Secret{}, 0),
		box:           seal.Box[record]{Secret: secret, Purpose: purpose},
		confirmations: rate.NewLimiter(confirmationsPerSecond, 5*confirmationsPerSecond),
		changed:       make(chan struct{}, 1), log: log,
	}
	_, err = s.watched.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) { s.Changed() }, DeleteFunc: s.forget})
	return s, err
}

// Save stores what a person has just granted, in place of any earlier grant for that server.
func (s *Store) Save(ctx context.Context, binding Binding, tokens *Tokens) error {
	data, err := s.seal(binding, tokens)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{
		Name: binding.secretName(), Labels: Labels(), Annotations: map[string]string{
			subjectAnnotation: binding.subject, providerAnnotation: binding.provider, serverAnnotation: binding.server,
			scopesAnnotation: strings.Join(binding.scopes, " "), bindingAnnotation: binding.digest,
			grantedAtAnnotation: time.Now().UTC().Format(time.RFC3339),
		},
		Type: secretType, Data: data,
	}
	return retry.OnError(retry.DefaultRetry, apierrors.IsNotFound, func() error {
		saved, err := s.secrets.Create(ctx, secret, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			saved, err = s.secrets.Update(ctx, secret, metav1.UpdateOptions{})
		}
		if err == nil {
			// If the server goes before the next sweep, the grant must not pass for a restored one.
			s.sightings.Store(saved.UID, &sighting{server: binding.serverUID})
			s.Changed()
		}
		return err
	})
}

func (s *Store) seal(binding Binding, tokens *Tokens) (map[string][]byte, error) {
	sealed, err := s.box.Seal(&record{Version: formatVersion, Binding: binding.digest, Tokens: *tokens})
	return map[string][]byte{dataKey: []byte(sealed)}, err
}

// open returns nil for a grant that is not this binding's, or that another key sealed. The latter
// is left in place, since that key may yet be restored.
func (s *Store) open(binding Binding, secret *corev1.Secret) *Tokens {
	stored, err := s.box.Open(string(secret.Data[dataKey]))
	if err != nil || stored.Version != formatVersion || stored.Binding != binding.digest {
		return nil
	}
	return &stored.Tokens
}

// cached returns the tokens as the watch last showed them, or nil.
func (s *Store) cached(binding Binding) *Tokens {
	object, found, _ := s.watched.GetStore().GetByKey(s.namespace + "/" + binding.secretName()) // It never fails.
	if !found {
		return nil
	}
	return s.open(binding, object.(*corev1.Secret))
}

// read asks the API server.
func (s *Store) read(ctx context.Context, binding Binding) (*corev1.Secret, *Tokens, error) {
	secret, err := s.secrets.Get(ctx, binding.secretName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil, ErrNone
	}
	if err != nil {
		return nil, nil, err
	}
	tokens := s.open(binding, secret)
	if tokens == nil {
		return nil, nil, ErrNone
	}
	return secret, tokens, nil
}

// drop deletes this very version of a grant, and not one that has replaced it.
func (s *Store) drop(ctx context.Context, secret *corev1.Secret, why string) error {
	err := s.secrets.Delete(ctx, secret.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &secret.UID, ResourceVersion: &secret.ResourceVersion},
	})
	if err == nil {
		grant := summarize(&secret.ObjectMeta)
		s.log.Info("Dropped a grant", "subject", grant.Subject, "server", grant.Server, "because", why)
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

package controllers

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/chokepoint-operator/chokepoint/internal/names"
)

func (o *operator) setupTokenService(mgr manager.Manager) error {
	key := o.systemKey(names.TokenService)
	controller := newController(mgr, "token-service", 1).WatchesRawSource(atStart(key))
	for _, kind := range workloadKinds() {
		controller.Watches(kind, enqueue(only(key, itself)))
	}
	return o.watchCertificates(controller, only(o.systemKey(tokenServiceTLSSecret), always(key))).
		Complete(step(o.reconcileTokenService))
}

func tokenServiceMeta(key types.NamespacedName) metav1.ObjectMeta {
	return childMeta(key, names.ComponentTokenService, names.TokenService)
}

func (o *operator) reconcileTokenService(ctx context.Context, key types.NamespacedName) (time.Time, error) {
	// The installer makes the ServiceAccount. As their owner, it takes these objects along on uninstall.
	account, err := get[corev1.ServiceAccount](ctx, o.live, key)
	if err != nil {
		return time.Time{}, err
	}
	w := o.tokenServiceWorkload()
	if account != nil {
		w.metadata.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: "v1", Kind: "ServiceAccount", Name: account.Name, UID: account.UID, Controller: new(true),
		}}
	} else if o.config.TokenServiceURL == "" {
		log.FromContext(ctx).Info("Waiting for the token service's ServiceAccount")
		return time.Now().Add(longestRetry), nil
	}
	if o.config.TLS.Enabled {
		certificate, host := w.metadata, o.config.tokenServiceHost()
		certificate.Name = tokenServiceTLSSecret
		err = o.applyCertificate(ctx, certificate, slices.Concat([]string{host}, o.config.TLS.DNSNames)...)
	}
	err = cmp.Or(err, o.applyWorkload(ctx, w))
	if found := problemIn(err); found != nil {
		log.FromContext(ctx).Error(found, "The token service cannot be set up") // It has no status to say so.
	}
	return time.Time{}, err
}

func (o *operator) tokenServiceWorkload() *workload {
	settings := &o.config.TokenService
	w := &workload{
		WorkloadConfig: settings.WorkloadConfig,
		metadata:       tokenServiceMeta(o.systemKey(names.TokenService)),
		component:      names.ComponentTokenService,
		portName:       "api",
		tlsSecret:      tokenServiceTLSSecret,
		args:           []string{"--origin=" + o.config.origin(), "--namespace=" + o.config.Namespace, "--state-namespace=" + o.config.StateNamespace},
	}
	if len(o.config.WatchNamespaces) > 0 {
		w.args = append(w.args, "--watch-namespaces="+strings.Join(o.config.WatchNamespaces, ","))
	}
	if settings.Valkey.URL != "" {
		w.args = append(w.args, "--valkey-url="+settings.Valkey.URL)
	}
	if settings.Valkey.CABundle != "" {
		w.args = append(w.args, "--valkey-ca-bundle="+settings.Valkey.CABundle)
	}
	if password := settings.Valkey.PasswordSecretRef; password != nil {
		w.Env = append(slices.Clone(w.Env), corev1.EnvVar{Name: "VALKEY_PASSWORD", ValueFrom: &corev1.EnvVarSource{
			SecretKeyRef: &corev1.SecretKeySelector{Name: password.Name, Key: password.Key},
		}})
	}
	w.args = append(w.args, settings.ExtraArgs...)
	return w
}

// Readiness returns the operator's readiness probe. It passes from the moment that the token service
// is first seen to serve, so that an installer that waits for the operator gets a usable system.
func Readiness(cache client.Reader, config Config) func() bool {
	var seen atomic.Bool
	return func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if !seen.Load() && checkServes(ctx, cache, types.NamespacedName{Namespace: config.Namespace, Name: names.TokenService}) == nil {
			seen.Store(true)
		}
		return seen.Load()
	}
}

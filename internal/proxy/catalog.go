package proxy

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/chokepoint-operator/chokepoint/internal/kube"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/catalog"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

const (
	// catalogGap is the least time between two writes.
	catalogGap = 500 * time.Millisecond
	// maxInstructionBytes keeps a server's text from crowding its tools out of the catalog.
	maxInstructionBytes = 256 << 10
)

// catalogWriter merges what this replica sees into the server's catalog, in the background.
type catalogWriter struct {
	client          *rest.RESTClient
	namespace, name string
	log             *slog.Logger
	reviews         func() *policy.Reviews
	wake            chan struct{}
	// credentialWorks spares each call the lock.
	credentialWorks atomic.Bool

	mu sync.Mutex
	// news is what has been seen and not yet written. version counts its changes.
	news    news
	version int
}

type news struct {
	tools map[string]tooldef.Tool
	// whole is true if tools are all that the server offers.
	whole                 bool
	instructions          *string
	discovery, credential *catalog.Health
}

func newCatalogWriter(client *rest.RESTClient, namespace, name string, log *slog.Logger, reviews func() *policy.Reviews) *catalogWriter {
	return &catalogWriter{client: client, namespace: namespace, name: name, log: log, reviews: reviews, wake: make(chan struct{}, 1)}
}

func (w *catalogWriter) note(change func(*news)) {
	w.mu.Lock()
	if w.news.tools == nil {
		w.news.tools = map[string]tooldef.Tool{}
	}
	change(&w.news)
	w.version++
	w.mu.Unlock()
	wake(w.wake)
}

// replace records a successful discovery.
func (w *catalogWriter) replace(tools []*tooldef.Tool, instructions string) {
	w.note(func(n *news) {
		clear(n.tools)
		for _, tool := range tools {
			n.tools[tool.Name] = *tool
		}
		n.whole, n.instructions = true, &instructions
		n.discovery = &catalog.Health{OK: true, Reason: "Listed", Message: "The proxy has listed the server's tools."}
	})
}

// add records what a caller was offered. instructions is nil if they were not seen.
func (w *catalogWriter) add(tools []*tooldef.Tool, instructions *string) {
	w.note(func(n *news) {
		n.instructions = cmp.Or(instructions, n.instructions)
		for _, tool := range tools {
			if len(n.tools) < catalog.MaxTools {
				n.tools[tool.Name] = *tool
			}
		}
	})
}

func (w *catalogWriter) noteDiscovery(health catalog.Health) {
	w.note(func(n *news) { n.discovery = &health })
}

// noteCredential records how a request's credential fared. cause is nil if the server took it.
func (w *catalogWriter) noteCredential(cause *refusal.Refusal) {
	switch {
	case cause == nil:
		if !w.credentialWorks.Load() && !w.credentialWorks.Swap(true) {
			w.note(func(n *news) {
				n.credential = &catalog.Health{OK: true, Reason: "Accepted", Message: "The server accepts the credential."}
			})
		}
	case cause.Reason == v1alpha1.ReasonCredentialMisconfigured || cause.Reason == v1alpha1.ReasonCredentialRejected:
		w.credentialWorks.Store(false)
		w.note(func(n *news) { n.credential = new(failing(cause)) })
	}
}

// resetCredential makes the next request report, since the settings have changed.
func (w *catalogWriter) resetCredential() { w.credentialWorks.Store(false) }

func (w *catalogWriter) run(ctx context.Context) {
	for {
		select {
		case <-w.wake:
		case <-ctx.Done():
			return
		}
		for retry := catalogGap; ; retry = min(2*retry, listInterval) {
			err := w.write(ctx)
			if err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
				w.log.Warn("The tool catalog was not saved", "error", err)
			}
			if !sleep(ctx, retry) || err == nil {
				break
			}
		}
	}
}

func (w *catalogWriter) write(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var object kube.ConfigMap
	if err := w.client.Get().Namespace(w.namespace).Resource("configmaps").Name(w.name).Do(ctx).Into(&object); err != nil {
		return err
	}
	stored, err := catalog.Decode(object.BinaryData[catalog.Key])
	if err != nil {
		stored = &catalog.Catalog{}
	}
	version := w.mergeInto(stored)
	data, err := stored.Encode()
	if err == nil && !bytes.Equal(data, object.BinaryData[catalog.Key]) {
		object.BinaryData = map[string][]byte{catalog.Key: data}
		err = w.client.Put().Namespace(w.namespace).Resource("configmaps").Name(w.name).Body(&object).Do(ctx).Error()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil && w.version == version {
		w.news = news{}
	}
	return err
}

func (w *catalogWriter) mergeInto(c *catalog.Catalog) (version int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n, reviews := &w.news, w.reviews()
	c.Merge(slices.Collect(maps.Values(n.tools)), n.whole, func(tool tooldef.Tool) bool {
		return reviews == nil || slices.Contains(reviews.Approved[tool.Name], tool.Digest)
	})
	if text := n.instructions; text != nil && *text != c.Instructions && len(*text) <= maxInstructionBytes {
		if reviews != nil && slices.Contains(reviews.Instructions, tooldef.InstructionsDigest(c.Instructions)) {
			c.FormerInstructions = c.Instructions
		}
		c.Instructions = *text
	}
	if n.discovery != nil {
		c.Discovery = *n.discovery
	}
	if n.credential != nil {
		c.Credential = *n.credential
	}
	return w.version
}

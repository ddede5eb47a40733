package replay

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/valkey-io/valkey-go"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/egress"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

//go:embed valkey.lua
var valkeyScript string

var valkeyKeys = []string{"chokepoint:assertions:v1"}

// Valkey records assertions in one Valkey primary. When that may have lost records, it refuses
// every assertion that is old enough to have been among them.
type Valkey struct {
	health
	client valkey.Client
	script *valkey.Lua
}

// NewValkey succeeds while the server is down: calls under tokens already issued do not need it.
// password, if set, replaces the URL's, and caBundle the system's roots.
func NewValkey(address, password, caBundle string, log *slog.Logger) (*Valkey, error) {
	options, err := valkey.ParseURL(address)
	if err != nil { // It may quote a password.
		return nil, errors.New("the Valkey URL is unreadable: write it like valkey://host:6379, or valkeys:// for TLS")
	}
	if options.TLSConfig != nil {
		options.TLSConfig.RootCAs, err = egress.Roots(caBundle)
	} else if caBundle != "" {
		err = errors.New("caBundle needs a valkeys:// URL")
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to Valkey: %w", err)
	}
	options.Password = cmp.Or(password, options.Password)
	options.ForceSingleClient, options.DisableCache, options.DisableRetry = true, true, true
	options.PipelineMultiplex = -1 // One connection, so that concurrent exchanges share system calls.
	options.Dialer.Timeout, options.ConnWriteTimeout = timeout, timeout
	client, err := valkey.NewClient(options)
	if client == nil {
		return nil, fmt.Errorf("connecting to Valkey: %w", err)
	}
	store := &Valkey{log: log, client: client, script: valkey.NewLuaScript(valkeyScript)}
	store.observe(err)
	return store, nil
}

// Use implements Store.
func (v *Valkey) Use(ctx context.Context, assertion *Assertion) *refusal.Refusal {
	reply, err := v.run(ctx, unix(time.Now()), assertion.key(), unix(assertion.UsableFrom), strconv.FormatInt(assertion.keepUntil(), 10))
	switch {
	case err != nil:
		return refusal.New(v1alpha1.ReasonReplayStoreUnavailable, "The assertion cannot be recorded: Valkey did not take it.").
			WithFix("Check that Valkey is up, is a primary and has free memory, and that its URL and password are right. The token service's log has the error.")
	case reply < 0:
		return reused()
	case reply > 0:
		unknown := refusal.New(v1alpha1.ReasonReplayStoreUnavailable, "Valkey is new, or may have lost records, and the assertion could have been used before that.").
			WithFix("Retry with a new assertion that has an iat claim. This ends by itself, half a minute after Valkey came back.")
		unknown.RetryAfter = time.Duration(reply) * time.Second
		return unknown
	}
	return nil
}

// Run implements Store. Sweeping often also notices a loss early, which starts the wait early.
func (v *Valkey) Run(ctx context.Context) {
	defer v.client.Close()
	wait.UntilWithContext(ctx, func(ctx context.Context) { _, _ = v.run(ctx, unix(time.Now())) }, time.Second)
}

func (v *Valkey) run(ctx context.Context, arguments ...string) (int64, error) {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := v.script.Exec(bounded, v.client, valkeyKeys, arguments).AsInt64()
	if ctx.Err() == nil {
		v.observe(err)
	}
	return reply, err
}

func unix(t time.Time) string { return strconv.FormatInt(t.Unix(), 10) }

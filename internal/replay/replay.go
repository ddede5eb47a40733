// Package replay makes each client assertion work once, across replicas and restarts.
package replay

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// timeout makes a store that does not answer a quick refusal.
const timeout = 3 * time.Second

// Assertion is one whose signature has been verified.
type Assertion struct {
	// Namespace and Agent name the Agent that signed it.
	Namespace, Agent string
	// ID is its jti.
	ID string
	// No replica accepts it before UsableFrom or after UsableUntil.
	UsableFrom, UsableUntil time.Time
}

// Store remembers which assertions were used.
type Store interface {
	// Use records the assertion. It refuses one that was used before, and one that it cannot record.
	Use(ctx context.Context, assertion *Assertion) *refusal.Refusal
	// Run drops the records that are no longer needed, until ctx ends.
	Run(ctx context.Context)
	// Up reports whether the last request to the store succeeded.
	Up() bool
}

// key is unambiguous, since names hold no slash.
func (a *Assertion) key() string {
	sum := sha256.Sum256([]byte(a.Namespace + "/" + a.Agent + "/" + a.ID))
	return hex.EncodeToString(sum[:20])
}

// keepUntil allows for the replica that sweeps having a faster clock than one that accepts.
func (a *Assertion) keepUntil() int64 { return a.UsableUntil.Add(token.ClockSkew).Unix() }

func reused() *refusal.Refusal {
	return refusal.New(v1alpha1.ReasonAssertionReused, "The client assertion's jti was used before.").
		WithFix("Sign a new assertion, with a new jti, for each request, retries included. If the agent does, someone has copied one of its requests.")
}

// health logs an outage once, since its cause is too changeable for an Incident.
type health struct {
	log  *slog.Logger
	down atomic.Bool
}

func (h *health) Up() bool { return !h.down.Load() }

func (h *health) observe(err error) {
	if down := err != nil; h.down.Swap(down) == down {
		return
	}
	if err != nil {
		h.log.Error("The replay store is down, so no tokens are issued", "error", err)
	} else {
		h.log.Info("The replay store is up again")
	}
}

package admission

import (
	"time"
	"unique"

	"github.com/maypok86/otter/v2"

	"github.com/chokepoint-operator/chokepoint/internal/cache"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const (
	tokenCacheBytes = 96 << 20
	// A token also costs its claims and, in the router, a narrowed copy or two.
	tokenWeightFactor = 3
)

// Bearer is a token whose signature was verified. T is what its user wants to keep with it.
type Bearer[T any] struct {
	Token  string
	Claims token.Claims
	Kept   T
}

// Tokens verifies each token once.
type Tokens[T any] struct {
	Trust    token.Trust
	verified *otter.Cache[string, *Bearer[T]]
}

// NewTokens returns a verifier. It takes over what previous, which may be nil, has verified, unless
// a key was withdrawn since.
func NewTokens[T any](trust token.Trust, previous *Tokens[T]) *Tokens[T] {
	if previous != nil && trust.Covers(&previous.Trust) {
		return &Tokens[T]{trust, previous.verified}
	}
	return &Tokens[T]{trust, cache.New(tokenCacheBytes, token.Lifetime+time.Second, func(compact string, _ *Bearer[T]) int {
		return tokenWeightFactor * len(compact)
	})}
}

func (t *Tokens[T]) verify(compact []byte) (*Bearer[T], *refusal.Refusal) {
	if bearer, ok := cache.Peek(t.verified, cache.Borrow(compact)); ok {
		return bearer, nil
	}
	bearer := &Bearer[T]{Token: string(compact)}
	claims, cause := t.Trust.Verify(bearer.Token)
	if cause != nil {
		return nil, cause
	}
	shareTexts(claims)
	bearer.Claims = *claims
	t.verified.Set(bearer.Token, bearer)
	return bearer, nil
}

// shareTexts keeps one copy of what many tokens say alike. With thousands in use, a call then finds
// most of its claims in the processor's cache.
func shareTexts(c *token.Claims) {
	share := func(texts ...*string) {
		for _, text := range texts {
			*text = unique.Make(*text).Value()
		}
	}
	share(&c.Audience, &c.Agent, &c.AgentUID, &c.AgentKey, &c.Provider, &c.Client, (*string)(&c.Kind))
	for i := range c.Groups {
		share(&c.Groups[i])
	}
}

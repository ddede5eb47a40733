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
	tokenCacheBytes = 128 << 20
	// bearerBytes is about what a token costs with its claims and the header for the next hop.
	bearerBytes = 3 << 10
	// A token too large for its room also costs a copy of its claims and, in the router, a narrowed one.
	largeTokenFactor = 3
)

// Bearer is a token whose signature was verified. T is what its user wants to keep with it.
type Bearer[T any] struct {
	Token  string
	Claims token.Claims
	room   cache.Room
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
		if len(compact) > cache.RoomBytes {
			return bearerBytes + largeTokenFactor*len(compact)
		}
		return bearerBytes
	})}
}

func (t *Tokens[T]) verify(compact []byte) (*Bearer[T], *refusal.Refusal) {
	if bearer, ok := cache.Peek(t.verified, cache.Borrow(compact)); ok {
		return bearer, nil
	}
	text := string(compact)
	claims, cause := t.Trust.Verify(text)
	if cause != nil {
		return nil, cause
	}
	shareTexts(claims)
	bearer := &Bearer[T]{Claims: *claims}
	bearer.Token = bearer.room.Keep(text)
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

// Package consent serves the pages where a person connects their account at a third party. Whoever
// opens a link signs in first, and must be the person that it was made for.
package consent

import (
	"context"
	"time"

	"github.com/chokepoint-operator/chokepoint/internal/brokerage"
	"github.com/chokepoint-operator/chokepoint/internal/seal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Paths under the origin.
const (
	Prefix = "/api/v1/consent/"
	// SignInPath is the redirect URI to register at the identity provider.
	SignInPath = Prefix + "signin"
	// CallbackPath is the redirect URI to register at the third party. The two differ, so that a code
	// from one party is never redeemed at the other.
	CallbackPath = Prefix + "callback"
	connectPath  = Prefix + "connect"
	confirmPath  = Prefix + "confirm"
)

// lifetime is how long a link works, and then how long each step in the browser may take.
const lifetime = 15 * time.Minute

// invitation is what a link holds, sealed. It proves nothing about who opens it. Its keys are short
// because a model may have to copy the link.
type invitation struct {
	Subject   string `json:"u"`
	Provider  string `json:"p"`
	Agent     string `json:"a"`
	Namespace string `json:"n"`
	Server    string `json:"s"`
	Expiry    int64  `json:"e"`
}

func (i *invitation) extend()       { i.Expiry = time.Now().Add(lifetime).Unix() }
func (i *invitation) expired() bool { return time.Now().Unix() >= i.Expiry }

func invitations(service *brokerage.Service) seal.Box[invitation] {
	return seal.Box[invitation]{Secret: service.SealSecret, Purpose: "consent-link"}
}

// Link returns where the caller's person can connect their account. A client secret that is missing,
// or was just rejected, is an error here, so that it shows in status and not only on the pages.
func Link(ctx context.Context, service *brokerage.Service, target *brokerage.Target, caller *token.Caller) (string, error) {
	if _, err := target.ProviderClient(ctx); err != nil {
		return "", err
	}
	if _, err := target.ThirdPartyClient(); err != nil {
		return "", err
	}
	if err := service.TakeRejection(target); err != nil {
		return "", err
	}
	invited := &invitation{
		Subject: caller.Subject, Provider: caller.Provider, Agent: caller.Agent,
		Namespace: target.Server.Namespace, Server: target.Server.Name,
	}
	invited.extend()
	sealed, err := invitations(service).Seal(invited)
	return service.Origin + connectPath + "?link=" + sealed, err
}

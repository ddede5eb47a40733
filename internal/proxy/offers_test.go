package proxy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/catalog"
	"github.com/chokepoint-operator/chokepoint/internal/credential"
	"github.com/chokepoint-operator/chokepoint/internal/discovery"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// The catalog may be saved between any two changes, and someone may review what it then holds.
func TestAListingReachesTheCatalogInOneChange(t *testing.T) {
	for name, holder := range map[string]*credential.Holder{"by discovery": credential.Discovery, "by a person": {Claims: &token.Claims{}}} {
		t.Run(name, func(t *testing.T) {
			p := &Proxy{open: newOpenCalls()}
			p.state.Store(&state{engine: &policy.Engine{Policy: &policy.Policy{}}})
			p.catalog = newCatalogWriter(nil, "", "", nil, p.reviews)
			listing := &discovery.Listing{Tools: []tooldef.Tool{{Name: "read", Digest: "sha256:1"}}, Instructions: "Be brief."}

			newOffers(p, nil, holder != credential.Discovery).recordListing(holder, listing, time.Now())

			var saved catalog.Catalog
			require.Equal(t, 1, p.catalog.mergeInto(&saved), "changes")
			require.Equal(t, listing.Tools, saved.Tools)
			require.Equal(t, listing.Instructions, saved.Instructions)
		})
	}
}

package identity

import (
	"strings"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

// preset is how one kind of provider writes its tokens.
type preset struct {
	subject string
	// Of displayName and client, the first claim that is present counts.
	displayName, client []string
	// serviceMarks each recognise a token that no person is behind.
	serviceMarks []func(claims) bool
	// groupPaths is true if groups are written as /parent/child.
	groupPaths bool
	// inIDTokens gives, for a claim of access tokens, the claim of ID tokens with the same value.
	inIDTokens map[string]string
}

const (
	defaultGroupsClaim    = "groups"
	keycloakServicePrefix = "service-account-"
	auth0ServiceSuffix    = "@clients"
)

var anyClientClaim = []string{"client_id", "azp", "cid", "appid", "clientId"}

var presets = map[v1alpha1.ProviderPreset]preset{
	v1alpha1.PresetGeneric: {
		subject: "sub", displayName: []string{"email"}, client: anyClientClaim,
		serviceMarks: []func(claims) bool{isOwnClient, isKeycloakService, isEntraService, isOktaService, isAuth0Service},
	},
	v1alpha1.PresetKeycloak: {
		subject: "preferred_username", displayName: []string{"email", "name"}, client: []string{"azp", "client_id", "clientId"},
		serviceMarks: []func(claims) bool{isOwnClient, isKeycloakService}, groupPaths: true,
	},
	v1alpha1.PresetEntra: {
		// Entra's sub differs for each application, and its user names can change hands.
		subject: "oid", displayName: []string{"preferred_username", "upn", "email", "name"}, client: []string{"azp", "appid"},
		serviceMarks: []func(claims) bool{isOwnClient, isEntraService},
	},
	v1alpha1.PresetOkta: {
		subject: "sub", displayName: []string{"email", "sub"}, client: []string{"cid", "client_id"},
		serviceMarks: []func(claims) bool{isOwnClient, isOktaService},
		inIDTokens:   map[string]string{"sub": "preferred_username", "uid": "sub"},
	},
	v1alpha1.PresetAuth0: {
		subject: "sub", displayName: []string{"email", "name"}, client: []string{"azp", "client_id"},
		serviceMarks: []func(claims) bool{isOwnClient, isAuth0Service},
	},
}

// isOwnClient is the mark that RFC 9068 gives a client-credentials token.
func isOwnClient(c claims) bool {
	subject := c.text("sub")
	for _, name := range anyClientClaim {
		if subject != "" && c[name] == subject {
			return true
		}
	}
	return false
}

func isKeycloakService(c claims) bool {
	return c["clientHost"] != nil || strings.HasPrefix(c.text("preferred_username"), keycloakServicePrefix)
}

// isEntraService falls back on the lack of scopes, since idtyp is an optional claim.
func isEntraService(c claims) bool {
	if kind := c.text("idtyp"); kind != "" {
		return kind == "app"
	}
	object := c.text("oid")
	return object != "" && c["scp"] == nil && (object == c.text("sub") || c["roles"] != nil && c.text("azp", "appid") != "")
}

// isOktaService recognises an access token of Okta's (ver, cid) that is bound to no user.
func isOktaService(c claims) bool { return c["ver"] != nil && c["cid"] != nil && c["uid"] == nil }

func isAuth0Service(c claims) bool {
	grant := c.text("gty")
	return grant == "client-credentials" || grant == "client_credentials" || strings.HasSuffix(c.text("sub"), auth0ServiceSuffix)
}

// posesAsService recognises a token whose mark is only a name, and which is another client's or
// shows that somebody signed in. People can often choose their user names, and must not become
// their application's service that way.
func posesAsService(c claims, client string) bool {
	authTime, _ := c["auth_time"].(float64)
	signedIn := authTime > 0 || c["sid"] != nil
	if name, marked := strings.CutPrefix(c.text("preferred_username"), keycloakServicePrefix); marked && c["clientHost"] == nil {
		return signedIn || !strings.EqualFold(name, client)
	}
	if name, marked := strings.CutSuffix(c.text("sub"), auth0ServiceSuffix); marked && c["gty"] == nil {
		return signedIn || name != client
	}
	// Okta's sub is a login, and its uid is there only for a user.
	return isOwnClient(c) && c["cid"] != nil && c["uid"] != nil
}

// hasGroupOverage recognises a token from which Entra left the groups out for being too many.
func hasGroupOverage(c claims) bool {
	return c.find("_claim_names.groups") != nil || c.isTrue("hasgroups")
}

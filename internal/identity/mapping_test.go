package identity

import (
	"encoding/json/v2"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

type spec = v1alpha1.IdentityProviderSpec

// identify reads a payload as a provider would, beside another whose prefix is "partner:".
func identify(t *testing.T, own spec, payload string) (*Subject, *refusal.Refusal) {
	var c claims
	require.NoError(t, json.Unmarshal([]byte(payload), &c))
	provider := &v1alpha1.IdentityProvider{Spec: own}
	return newMapping(provider, []*v1alpha1.IdentityProvider{provider, {Spec: spec{Prefix: "partner:"}}}).identify(c)
}

func TestPresetsReadTheirProvidersTokens(t *testing.T) {
	for _, test := range []struct {
		preset          v1alpha1.ProviderPreset
		person, service string
		want            token.Identity
	}{
		{
			v1alpha1.PresetGeneric,
			`{"sub":"alice","email":"a@example.com","groups":"ops","client_id":"app"}`,
			`{"sub":"job","client_id":"job","groups":["ops"]}`,
			token.Identity{Subject: "alice", DisplayName: "a@example.com", Groups: []string{"ops"}},
		},
		{
			v1alpha1.PresetKeycloak,
			`{"sub":"5f1c","preferred_username":"alice","azp":"app","groups":["/ops","/eng/payments"]}`,
			`{"sub":"77ab","preferred_username":"service-account-job","azp":"job"}`,
			token.Identity{Subject: "alice", Groups: []string{"/eng/payments", "/ops", "eng/payments", "ops"}},
		},
		{
			v1alpha1.PresetEntra,
			`{"sub":"pairwise","oid":"0b1e","preferred_username":"a@example.com","azp":"app","scp":"use","roles":["r"],"groups":["9c2d"]}`,
			`{"sub":"41aa","oid":"41aa","azp":"job"}`,
			token.Identity{Subject: "0b1e", DisplayName: "a@example.com", Groups: []string{"9c2d"}},
		},
		{
			v1alpha1.PresetEntra,
			`{"sub":"pairwise","oid":"0b1e","upn":"a@example.com","appid":"app","scp":"use"}`,
			`{"sub":"x","oid":"41aa","appid":"job","idtyp":"app"}`,
			token.Identity{Subject: "0b1e", DisplayName: "a@example.com"},
		},
		{
			v1alpha1.PresetOkta,
			`{"ver":1,"sub":"a@example.com","uid":"00u1","cid":"app","groups":["Everyone"]}`,
			`{"ver":1,"sub":"renamed","cid":"job"}`,
			token.Identity{Subject: "a@example.com", DisplayName: "a@example.com", Groups: []string{"Everyone"}},
		},
		{
			v1alpha1.PresetAuth0,
			`{"sub":"auth0|64f","azp":"app","gty":"password"}`,
			`{"sub":"job@clients","azp":"job","gty":"client-credentials"}`,
			token.Identity{Subject: "auth0|64f"},
		},
	} {
		person, refused := identify(t, spec{Preset: test.preset}, test.person)
		require.Nil(t, refused, test.person)
		test.want.Kind, test.want.Client = token.Person, "app"
		require.Equal(t, test.want, person.Identity)

		for _, preset := range []v1alpha1.ProviderPreset{test.preset, v1alpha1.PresetGeneric} {
			person, _ = identify(t, spec{Preset: preset}, test.person)
			require.Equal(t, token.Person, person.Kind, test.person)
			service, refused := identify(t, spec{Preset: preset, Prefix: "p:"}, test.service)
			require.Nil(t, refused, test.service)
			require.Equal(t, token.Identity{Subject: "service:p:job", Kind: token.Service, Client: "job"}, service.Identity)
		}
	}
}

func TestWhoATokenNames(t *testing.T) {
	subjectAt := func(path string) spec { return spec{Claims: &v1alpha1.ClaimNames{Subject: path}} }
	byKind := spec{ServiceWhen: `claims.kind == "robot"`}
	for _, test := range []struct {
		spec spec
		// want is empty for a refusal.
		payload, want string
	}{
		{spec{}, `{}`, ""},
		{spec{Prefix: "p:"}, `{"sub":""}`, ""},
		{spec{}, `{"sub":7}`, ""},
		{spec{}, `{"sub":"alice "}`, ""},
		{spec{}, `{"sub":"a\r\nb"}`, ""},
		{spec{}, `{"sub":"` + strings.Repeat("a", 513) + `"}`, ""},
		{spec{}, `{"sub":"José Núñez"}`, "José Núñez"},
		{spec{}, `{"sub":"system:serviceaccount:payments:nightly"}`, ""},
		{spec{}, `{"sub":"service:job"}`, ""},
		{spec{}, `{"sub":"partner:alice"}`, ""},
		{spec{}, `{"sub":"partner:job","client_id":"partner:job"}`, ""},
		{spec{Prefix: "sys"}, `{"sub":"tem:admin"}`, ""},
		{spec{Prefix: "partner:eu:"}, `{"sub":"alice"}`, "partner:eu:alice"},
		{spec{}, `{"sub":"5f1c","preferred_username":"service-account-x","azp":"app"}`, ""},
		{spec{}, `{"sub":"x@clients","azp":"app"}`, ""},
		{spec{}, `{"sub":"5f1c","preferred_username":"service-account-app","azp":"app","auth_time":1700000000}`, ""},
		{spec{}, `{"sub":"5f1c","preferred_username":"service-account-app","azp":"app","sid":"s"}`, ""},
		{spec{}, `{"sub":"5f1c","preferred_username":"service-account-app","azp":"app","auth_time":0}`, "service:app"},
		{spec{}, `{"sub":"5f1c","preferred_username":"service-account-app","azp":"app","sid":"s","clientHost":"10.0.0.1"}`, "service:app"},
		{spec{}, `{"sub":"app@clients","azp":"app","auth_time":1700000000}`, ""},
		{spec{Preset: v1alpha1.PresetOkta}, `{"ver":1,"sub":"app","cid":"app","uid":"00u1"}`, ""},
		{spec{Preset: v1alpha1.PresetKeycloak}, `{"sub":"5f1c"}`, ""},
		{subjectAt("email"), `{"email":"a@example.com","email_verified":true}`, "a@example.com"},
		{subjectAt("email"), `{"email":"a@example.com","email_verified":"true"}`, "a@example.com"},
		{subjectAt("email"), `{"email":"a@example.com","email_verified":"false"}`, ""},
		{subjectAt("email"), `{"email":"a@example.com"}`, ""},
		{subjectAt("user.email"), `{"user":{"email":"a@example.com"}}`, ""},
		{subjectAt("user.login"), `{"user":{"login":"alice"}}`, "alice"},
		{subjectAt("https://example.com/login"), `{"https://example.com/login":"alice"}`, "alice"},
		{subjectAt("example.com.user.login"), `{"example":{},"example.com":{"user":{"login":"alice"}}}`, "alice"},
		{byKind, `{"sub":"x","azp":"job","kind":"robot"}`, "service:job"},
		{byKind, `{"sub":"job","azp":"job","kind":"human"}`, "job"},
		{byKind, `{"sub":"alice"}`, ""},
		{spec{ServiceWhen: `claims.sub`}, `{"sub":"alice"}`, ""},
		{spec{ServiceWhen: `claims.(`}, `{"sub":"alice"}`, ""},
	} {
		subject, refused := identify(t, test.spec, test.payload)
		if test.want == "" {
			require.NotNil(t, refused, test.payload)
			continue
		}
		require.Nil(t, refused, test.payload)
		require.Equal(t, test.want, subject.Subject)
	}
}

func TestMissingGroupsAreExplained(t *testing.T) {
	subject, _ := identify(t, spec{Claims: &v1alpha1.ClaimNames{Groups: "realm_access.roles"}},
		`{"sub":"alice","realm_access":{"roles":["ops",7,"system:masters","partner:ops"]}}`)
	require.Equal(t, []string{"ops"}, subject.Groups)
	require.Contains(t, subject.MissingGroups, "left out")

	subject, _ = identify(t, spec{Preset: v1alpha1.PresetEntra}, `{"oid":"0b1e","_claim_names":{"groups":"src1"}}`)
	require.Contains(t, subject.MissingGroups, "overage")
}

func TestNoTwoProvidersOrKindsShareAName(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "a:", "b:", "/", "service:", "ser", "vice:", "system:"}
	var providers []*v1alpha1.IdentityProvider
	for _, prefix := range []string{"", "a", "a:", "a:b:", "ser", "/"} {
		providers = append(providers, &v1alpha1.IdentityProvider{Spec: spec{Prefix: prefix, Preset: v1alpha1.PresetKeycloak}})
	}
	owners := map[string]string{}
	own := func(name, owner string) {
		if earlier, taken := owners[name]; taken {
			require.Equal(t, earlier, owner, name)
		}
		owners[name] = owner
	}
	for range 20_000 {
		name := ""
		for range 1 + random.IntN(3) {
			name += pieces[random.IntN(len(pieces))]
		}
		provider := providers[random.IntN(len(providers))]
		c := []claims{{"preferred_username": name}, {"sub": name, "azp": name}, {"preferred_username": "x", "groups": name}}[random.IntN(3)]
		subject, refused := newMapping(provider, providers).identify(c)
		if refused != nil {
			continue
		}
		require.False(t, strings.HasPrefix(subject.Subject, token.SystemPrefix))
		own(subject.Subject, string(subject.Kind)+" of "+provider.Spec.Prefix)
		for _, group := range subject.Groups {
			own("group "+group, provider.Spec.Prefix)
		}
	}
	require.Greater(t, len(owners), 1000)
}

func TestCheckServiceWhen(t *testing.T) {
	require.NoError(t, CheckServiceWhen(""))
	require.NoError(t, CheckServiceWhen(`has(claims.gty) && claims.gty.startsWith("client")`))
	require.ErrorContains(t, CheckServiceWhen(`claim.sub == "x"`), "column 1: undeclared reference to 'claim'")
	require.ErrorContains(t, CheckServiceWhen(`"service"`), "not true or false")
}

package credential

import (
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

var impersonationPresets = map[v1alpha1.ImpersonationPreset]v1alpha1.Impersonation{
	v1alpha1.ImpersonateKubernetes:    {UserHeader: "Impersonate-User", GroupHeader: "Impersonate-Group"},
	v1alpha1.ImpersonateElasticsearch: {UserHeader: "es-security-runas-user"},
}

// impersonation sends the shared secret, and never without a name to act as.
type impersonation struct {
	spec    *v1alpha1.Credential
	secret  proxyconfig.Header
	headers v1alpha1.Impersonation
}

func newImpersonation(upstream *proxyconfig.Upstream) (Source, error) {
	source := &impersonation{spec: &upstream.Credential, secret: present(&upstream.Credential, upstream.Secret).Headers[0]}
	if chosen := upstream.Credential.Impersonation; chosen != nil {
		source.headers = *chosen
		if chosen.Preset != "" {
			source.headers = impersonationPresets[chosen.Preset]
		}
	}
	user, group := source.headers.UserHeader, source.headers.GroupHeader
	if user == "" {
		return nil, refusal.New(v1alpha1.ReasonCredentialMisconfigured, "credential.impersonation names no header for the person.")
	}
	// Two values in one header could make a server take a group, or the secret, for the person.
	taken := map[string]bool{strings.ToLower(source.secret.Name): true}
	for _, fixed := range upstream.Headers {
		taken[strings.ToLower(fixed.Name)] = true
	}
	for _, name := range []string{user, group} {
		if taken[strings.ToLower(name)] {
			return nil, refusal.New(v1alpha1.ReasonCredentialMisconfigured, "The impersonation header %s is also used for something else.", name).
				WithFix("Give the person, their groups, the secret and each of spec.headers a header of its own.")
		}
		taken[strings.ToLower(name)] = true
	}
	return source, nil
}

func (i *impersonation) Get(_ context.Context, holder *Holder) (*Credential, error) {
	name := holder.Claims.Subject
	// Discovery is the one system: name that is sent. Without it, lists would go out as the shared account.
	if holder != Discovery {
		if err := requirePerson(holder); err != nil {
			return nil, err
		}
		if !isSafeName(name) {
			return nil, unsafeName("name", name)
		}
	}
	headers := []proxyconfig.Header{i.secret, {Name: i.headers.UserHeader, Value: name}}
	if i.headers.GroupHeader == "" {
		return &Credential{Headers: headers}, nil
	}
	for _, group := range disclosedGroups(i.spec, holder) {
		if !isSafeName(group) {
			return nil, unsafeName("group", group)
		}
		headers = append(headers, proxyconfig.Header{Name: i.headers.GroupHeader, Value: group})
	}
	return &Credential{Headers: headers}, nil
}

func (*impersonation) Reject(*Holder, *Credential) bool { return false }

// isSafeName is false for a name that a server could read as nobody, as someone else, or as one of
// its own.
func isSafeName(name string) bool {
	return name != "" && name == strings.TrimSpace(name) && utf8.ValidString(name) &&
		!strings.ContainsFunc(name, unicode.IsControl) && !strings.HasPrefix(strings.ToLower(name), token.SystemPrefix)
}

func unsafeName(kind, name string) error {
	return refusal.New(v1alpha1.ReasonUnsafeName, "The %s %q cannot be impersonated.", kind, name).
		WithFix("Use a %s that is not empty, does not begin with system:, and has no control character and no space at either end.", kind)
}

// requirePerson repeats the policy's check, so that no source depends on its caller for it.
func requirePerson(holder *Holder) error {
	if holder.Claims.Kind != token.Person {
		return refusal.New(v1alpha1.ReasonPersonRequired, "This server's credential can only stand for a person, and %s is not one.", holder.Claims.Subject)
	}
	return nil
}

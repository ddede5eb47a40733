// Package check judges manifests with no cluster: whether the API server would take them, and
// whether what they grant can work.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	goruntime "runtime"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/manifest"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

// Severities. An error is what kubectl or the API server would reject; all else is a warning.
const (
	Error   = "error"
	Warning = "warning"
)

// Reasons of problems, besides those of package policy's findings.
const (
	ReasonUnreadable       = "Unreadable"
	ReasonInvalid          = "Invalid"
	ReasonUnknownField     = "UnknownField"
	ReasonNullWidens       = "NullWidensAccess"
	ReasonDuplicate        = "Duplicate"
	ReasonSecretUnlabelled = "SecretUnlabelled"
	ReasonAgentNotFound    = "AgentNotFound"
	ReasonUnknownArgument  = "UnknownArgument"
	ReasonLapsing          = "DelegationLapsing"
	ReasonProviderClash    = "ProviderClash"
	ReasonInvalidKey       = "InvalidKey"
	ReasonUndoesSuspension = "UndoesSuspension"
)

// Problem is one thing that is wrong in a file.
type Problem struct {
	manifest.Position
	Severity string `json:"severity"`
	Reason   string `json:"reason"`
	// Object is the kind and name, such as "Agent payments/issues-agent".
	Object  string `json:"object,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

func (p Problem) String() string {
	return strings.Join(slices.DeleteFunc([]string{p.Position.String(), p.Severity, p.Object, p.Field, p.Message}, func(part string) bool { return part == "" }), ": ")
}

// Files are manifests that were read and validated.
type Files struct {
	Inventory *inventory.Inventory
	// Objects counts those of Chokepoint's kinds.
	Objects int
	// Empty is true if there was no object of any kind, as when an export has failed.
	Empty    bool
	Problems []Problem

	// incomplete is true if some object could not be read, so that references to it would dangle.
	incomplete bool
	namespace  string
	sources    map[string]*manifest.Object
	// valid are the objects that were admitted with no remark.
	valid map[manifest.Spelling]metav1.Object
	// secrets says of each Secret in the files whether it is labelled as a credential.
	secrets map[string]bool
}

// Name is an object's kind and name, as problems give them.
func Name(object metav1.Object) string { return nameOf(inventory.Kind(object), object) }

func nameOf(kind string, object metav1.Object) string {
	return strings.TrimSpace(kind + " " + strings.TrimPrefix(inventory.ID(object), "/"))
}

// Read validates the manifests at paths. Objects that name no namespace go to the given one.
func Read(ctx context.Context, stdin io.Reader, namespace string, paths ...string) (*Files, error) {
	return (&Files{namespace: namespace}).ReadOther(ctx, stdin, paths...)
}

// ReadOther reads another version of the manifests. It validates only the objects that differ.
func (f *Files) ReadOther(ctx context.Context, stdin io.Reader, paths ...string) (*Files, error) {
	namespace := f.namespace
	files := &Files{
		Problems: []Problem{}, namespace: namespace,
		sources: map[string]*manifest.Object{}, valid: map[manifest.Spelling]metav1.Object{}, secrets: map[string]bool{},
	}
	sources, err := manifest.Read(stdin, paths...)
	unreadable, partial := errors.AsType[manifest.Errors](err)
	if err != nil && !partial {
		return nil, err
	}
	files.Empty, files.incomplete = len(sources) == 0 && !partial, partial
	for _, fault := range unreadable {
		files.Problems = append(files.Problems, Problem{Position: fault.Position, Severity: Error, Reason: ReasonUnreadable, Message: fault.Message})
	}
	kinds, err := schemas()
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}

	results := make([]admitted, len(sources))
	workqueue.ParallelizeUntil(ctx, goruntime.GOMAXPROCS(0), len(sources), func(i int) {
		if results[i].object = f.valid[sources[i].Spelling()]; results[i].object == nil && isOurs(sources[i]) {
			results[i] = admit(ctx, kinds, scheme, sources[i], namespace)
		}
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	objects := inventory.Objects{FromFiles: true, NamespaceLabels: map[string]map[string]string{}}
	for i, source := range sources {
		switch kind := source.GetAPIVersion() + " " + source.GetKind(); {
		case isOurs(source):
			files.add(source, results[i], &objects)
		case kind == "v1 Namespace":
			objects.NamespaceLabels[source.GetName()] = source.GetLabels()
		case kind == "v1 Secret":
			files.secrets[names.Qualified(cmp.Or(source.GetNamespace(), namespace), source.GetName())] = source.GetLabels()[v1alpha1.CredentialLabel] == "true"
		}
	}
	// Providers are cluster-wide, and often kept in another repository.
	objects.ProvidersUnknown = len(objects.Providers) == 0
	files.Inventory = inventory.New(objects)
	files.sort()
	return files, nil
}

// isOurs takes in a mistyped or missing group too, so that it is reported and not passed over.
func isOurs(source *manifest.Object) bool {
	kinds, _ := schemas() // Read has seen to the error.
	version := strings.ToLower(source.GetAPIVersion())
	return strings.HasPrefix(version, "chokepoint") || !strings.Contains(version, "/") && kinds[source.GetKind()] != nil
}

type admitted struct {
	// object is nil if the manifest is too far from its schema to be decoded.
	object           metav1.Object
	errors, warnings []policy.Finding
}

func admit(ctx context.Context, kinds map[string]*kindSchema, scheme *runtime.Scheme, source *manifest.Object, namespace string) (result admitted) {
	fail := func(path, message string) admitted {
		result.errors = append(result.errors, policy.Finding{Reason: ReasonInvalid, Path: path, Message: message})
		return result
	}
	kind := kinds[source.GetKind()]
	if source.GetAPIVersion() != v1alpha1.GroupVersion.String() {
		return fail("apiVersion", "write "+v1alpha1.GroupVersion.String())
	}
	if kind == nil {
		return fail("kind", "the kinds are "+strings.Join(slices.Sorted(maps.Keys(kinds)), ", "))
	}
	result.warnings = nullFindings(source.Object["spec"], "spec")
	result.errors = kind.admit(ctx, source.Object, namespace)
	typed, err := scheme.New(source.GroupVersionKind())
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(source.Object, typed)
	}
	if err == nil {
		result.object = typed.(metav1.Object)
	} else if len(result.errors) == 0 {
		return fail("spec", "the operator could not read this: "+err.Error())
	}
	return result
}

func (f *Files) add(source *manifest.Object, result admitted, objects *inventory.Objects) {
	f.Objects++
	f.report(source, Error, result.errors...)
	f.report(source, Warning, result.warnings...)
	if result.object == nil {
		f.incomplete = true
		return
	}
	// An invalid object is still there for others to refer to, so that one slip is one problem.
	objects.Put(result.object)
	if len(result.errors) > 0 {
		return
	}
	if earlier := f.sources[Name(result.object)]; earlier != nil {
		f.report(source, Warning, policy.Finding{Reason: ReasonDuplicate, Message: fmt.Sprintf("this replaces the one at %s", earlier.At(""))})
	}
	f.sources[Name(result.object)] = source
	if len(result.warnings) == 0 {
		f.valid[source.Spelling()] = result.object
	}
}

func (f *Files) report(source *manifest.Object, severity string, findings ...policy.Finding) {
	for _, finding := range findings {
		f.Problems = append(f.Problems, Problem{source.At(finding.Path), severity, finding.Reason, nameOf(source.GetKind(), source), finding.Path, finding.Message})
	}
}

// Lint adds a warning for each thing that is valid but cannot work, or lapses within notice.
func (f *Files) Lint(now time.Time, notice time.Duration) {
	if f.incomplete {
		return
	}
	for _, finding := range append(Findings(f.Inventory, now, notice), f.unlabelledSecrets()...) {
		if source := f.sources[Name(finding.Object)]; source != nil {
			f.report(source, Warning, finding.Finding)
		}
	}
	f.sort()
}

func (f *Files) unlabelledSecrets() (found findings) {
	for _, server := range f.Inventory.Servers {
		references := map[string]*v1alpha1.SecretKeyRef{"spec.credential.secretKeyRef": server.Spec.Credential.SecretKeyRef}
		if consent := server.Spec.Credential.Consent; consent != nil {
			references["spec.credential.consent.clientSecretRef"] = consent.ClientSecretRef
		}
		for i, header := range server.Spec.Headers {
			references[fmt.Sprintf("spec.headers[%d].secretKeyRef", i)] = header.SecretKeyRef
		}
		for path, reference := range references {
			if reference == nil {
				continue
			}
			if labelled, present := f.secrets[names.Qualified(server.Namespace, reference.Name)]; present && !labelled {
				found.add(server, ReasonSecretUnlabelled, path, `Secret %s needs the label %s: "true"`, reference.Name, v1alpha1.CredentialLabel)
			}
		}
	}
	return found
}

func (f *Files) sort() {
	slices.SortFunc(f.Problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message))
	})
}

// Count returns the number of problems with a severity.
func (f *Files) Count(severity string) (count int) {
	for _, problem := range f.Problems {
		if problem.Severity == severity {
			count++
		}
	}
	return count
}

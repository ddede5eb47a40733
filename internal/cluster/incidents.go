package cluster

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

var (
	labelledCode = regexp.MustCompile(`reference\W{1,8}([a-z2-7]{12})\b`)
	bareCode     = regexp.MustCompile(`\b([a-z2-7]{12})\b`)
)

// Codes returns the reference codes in a pasted message. Words such as "unauthorized" have a
// code's shape, so those that follow "Reference" come alone if there are any.
func Codes(text string) []string {
	text = strings.ToLower(text)
	matches := labelledCode.FindAllStringSubmatch(text, -1)
	if matches == nil {
		matches = bareCode.FindAllStringSubmatch(text, -1)
	}
	var codes []string
	for _, match := range matches {
		if !slices.Contains(codes, match[1]) {
			codes = append(codes, match[1])
		}
	}
	return codes
}

// Incidents returns those named by a code, in every namespace that the user can read.
func (c *Client) Incidents(ctx context.Context, code string) ([]*v1alpha1.Incident, error) {
	return List[*v1alpha1.Incident](ctx, c, &v1alpha1.IncidentList{}, Everywhere, client.MatchingFields{"metadata.name": code})
}

// SearchPodLogs looks for a code in the audit lines that proxies and the token service still hold.
func (c *Client) SearchPodLogs(ctx context.Context, codes []string) (*v1alpha1.Incident, error) {
	pods, err := List[*corev1.Pod](ctx, c, &corev1.PodList{}, Everywhere, client.MatchingLabels{names.ManagedByLabel: names.ManagedBy})
	if err != nil {
		return nil, err
	}
	core, err := typedcorev1.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	var found atomic.Pointer[v1alpha1.Incident]
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, pod := range pods {
		for _, options := range logsOf(pod) {
			group.Go(func() error {
				if found.Load() != nil {
					return nil
				}
				incident, err := searchStream(ctx, core.Pods(pod.Namespace).GetLogs(pod.Name, options), codes)
				if err != nil {
					c.Warnf("the log of the pod %s was not searched to its end: %s", names.Qualified(pod.Namespace, pod.Name), Explain(err))
				}
				found.CompareAndSwap(nil, incident)
				return nil
			})
		}
	}
	_ = group.Wait() // One broken log must not hide what another holds.
	return found.Load(), nil
}

// logsOf includes the log from before a restart, since a crash loses the Incidents not yet written.
func logsOf(pod *corev1.Pod) []*corev1.PodLogOptions {
	// A mesh may add containers, but ours is the one that the component label names.
	container := pod.Labels[names.ComponentLabel]
	logs := []*corev1.PodLogOptions{{Container: container}}
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == container && status.RestartCount > 0 {
			logs = append(logs, &corev1.PodLogOptions{Container: container, Previous: true})
		}
	}
	return logs
}

func searchStream(ctx context.Context, request *rest.Request, codes []string) (*v1alpha1.Incident, error) {
	log, err := request.Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	return SearchLog(log, codes)
}

// SearchLog makes an Incident of the audit lines with one of the codes, or returns nil. Lines may
// have a prefix, such as a time or a pod's name, and be mixed with other output.
func SearchLog(log io.Reader, codes []string) (*v1alpha1.Incident, error) {
	var found *v1alpha1.Incident
	for lines := bufio.NewReader(log); ; {
		text, err := lines.ReadBytes('\n')
		if line := parseRefusal(text, codes); line != nil {
			if found == nil {
				found, codes = &v1alpha1.Incident{Spec: *line.Incident()}, []string{line.Reference}
				found.Name, found.Spec.FirstSeen = line.Reference, metav1.NewTime(line.Time)
			}
			found.Spec.Count++
			found.Spec.LastSeen = metav1.NewTime(line.Time)
		}
		if errors.Is(err, io.EOF) {
			return found, nil
		}
		if err != nil {
			return found, err
		}
	}
}

func parseRefusal(text []byte, codes []string) *audit.Line {
	start := bytes.IndexByte(text, '{')
	if start < 0 || !slices.ContainsFunc(codes, func(code string) bool { return bytes.Contains(text, []byte(code)) }) {
		return nil
	}
	var line audit.Line
	if json.Unmarshal(text[start:], &line) != nil || line.Event == "" || !slices.Contains(codes, line.Reference) {
		return nil
	}
	return &line
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/manifest"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// caName is the private CA's certificate in an Agent's Secret, and so beside a mounted key file.
const caName = "ca.crt"

// caPathFor is where we save that certificate, so as not to replace a ca.crt of the user's.
func caPathFor(keyPath string) string { return strings.TrimSuffix(keyPath, ".json") + "." + caName }

// generatedKey reads the key file and CA certificate that the operator keeps for an Agent.
func generatedKey(ctx context.Context, c *cluster.Client, agent *v1alpha1.Agent) (*token.KeyFile, []byte, error) {
	if !policy.GeneratesKey(agent) {
		return nil, nil, fmt.Errorf("the generated key of Agent %s is switched off: use a key file of its own, or make one with 'key create'", inventory.ID(agent))
	}
	var secret corev1.Secret
	err := c.Get(ctx, client.ObjectKey{Namespace: agent.Namespace, Name: names.AgentKeySecret(agent.Name)}, &secret)
	// A Secret of that name may be someone else's, and hold the key of another agent.
	if apierrors.IsNotFound(err) || err == nil && secret.Labels[names.ManagedByLabel] != names.ManagedBy {
		_, why := inventory.Ready(agent)
		return nil, nil, fmt.Errorf("there is no key for Agent %s yet: %s", inventory.ID(agent), why)
	}
	if err != nil {
		return nil, nil, err
	}
	file, err := token.ParseKeyFile(secret.Data[names.AgentKeyFile(agent.Name)])
	if err != nil {
		return nil, nil, fmt.Errorf("the Secret %s holds no key file: %w", secret.Name, err)
	}
	return file, secret.Data[caName], nil
}

// keyDestination is where a key file is saved.
type keyDestination struct {
	path  string
	force bool
}

func (d *keyDestination) addFlags(cmd *cobra.Command, byDefault string) {
	cmd.Flags().StringVar(&d.path, "file", "", "save the key file at this `PATH`, or - for standard output (default: "+byDefault+")")
	cmd.Flags().BoolVar(&d.force, "force", false, "replace the file even if that loses a key")
}

// prepare settles the path. It refuses to replace any file but a key that the operator made for
// this Agent, since no other can be had again.
func (d *keyDestination) prepare(agent *v1alpha1.Agent) error {
	if info, err := os.Stat(d.path); d.path == "" || err == nil && info.IsDir() {
		d.path = filepath.Join(d.path, names.AgentKeyFile(agent.Name))
	}
	if d.path == manifest.Stdin || d.force {
		return nil
	}
	data, err := os.ReadFile(d.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return nil
	}
	if old, err := token.ParseKeyFile(data); err == nil && old.ClientID == inventory.ID(agent) && !strings.HasPrefix(old.KID, ownKeyPrefix) &&
		!slices.ContainsFunc(ownKeys(agent), func(key v1alpha1.AgentPublicKey) bool { return key.KID == old.KID }) {
		return nil
	}
	return fmt.Errorf("%s exists, and replacing it would lose what it holds: choose another --file, or give --force", d.path)
}

func (a *app) saveKey(d *keyDestination, file *token.KeyFile, ca []byte) error {
	if d.path == manifest.Stdin {
		return a.print(&format{name: "json"}, file, nil)
	}
	if err := writePrivate(d.path, file.Marshal()); err != nil {
		return err
	}
	a.notef("Saved the key %s of Agent %s in %s.\n", file.KID, file.ClientID, d.path)
	if len(ca) == 0 {
		return nil
	}
	a.notef("Saved the origin's CA certificate in %s.\n", caPathFor(d.path))
	return writePrivate(caPathFor(d.path), ca)
}

// writePrivate replaces a file in one step with one of mode 0600, whatever the old one's mode was.
func writePrivate(path string, data []byte) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: name one, or - for standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".chokepoint-*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func ownKeys(agent *v1alpha1.Agent) []v1alpha1.AgentPublicKey {
	if agent.Spec.Keys == nil {
		return nil
	}
	return agent.Spec.Keys.Public
}

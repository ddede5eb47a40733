package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/access"
	"github.com/chokepoint-operator/chokepoint/internal/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const (
	// ownKeyPrefix marks the ids of keys that exist only in the file that `key create` wrote.
	ownKeyPrefix = "own-"
	// operatorTimeout is how long a command waits for the operator to act.
	operatorTimeout = time.Minute
	operatorPoll    = 25 * time.Millisecond
)

func (a *app) key() *cobra.Command {
	return family("key", "Get, create, rotate and revoke an agent's keys", a.listKeys(), a.getKey(), a.createKey(), a.rotateKey(), a.revokeKey())
}

// onAgent makes a command whose first argument is an Agent.
func (a *app) onAgent(cmd *cobra.Command, run func(context.Context, *cluster.Client, *v1alpha1.Agent, []string) error) *cobra.Command {
	if cmd.ValidArgsFunction = a.complete(a.namesOf("Agent")); cmd.Args == nil {
		cmd.Args = takes(1, 1)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, agent, err := a.getAgent(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, agent, args[1:])
	}
	return cmd
}

// awaitAgent rereads an Agent until the operator has done something with it.
func awaitAgent(ctx context.Context, c *cluster.Client, agent *v1alpha1.Agent, done func() bool) error {
	err := wait.PollUntilContextTimeout(ctx, operatorPoll, operatorTimeout, true, func(ctx context.Context) (bool, error) {
		var current v1alpha1.Agent
		if err := c.Get(ctx, client.ObjectKeyFromObject(agent), &current); err != nil {
			return false, err
		}
		*agent = current
		return done(), nil
	})
	if wait.Interrupted(err) {
		return errors.New("the change is saved, but the operator has not acted on it within a minute: run 'doctor'")
	}
	return err
}

func accepts(agent *v1alpha1.Agent, kid string) bool {
	return slices.ContainsFunc(agent.Status.Keys, func(key v1alpha1.AcceptedKey) bool { return key.KID == kid })
}

func (a *app) listKeys() *cobra.Command {
	cmd := &cobra.Command{Use: "list AGENT", Short: "List the keys that are accepted for an agent"}
	output := outputFlag(cmd)
	return a.onAgent(cmd, func(_ context.Context, _ *cluster.Client, agent *v1alpha1.Agent, _ []string) error {
		return a.print(output, append([]v1alpha1.AcceptedKey{}, agent.Status.Keys...), func() {
			rows := [][]string{{"KID", "MADE BY", "EXPIRES"}}
			for _, key := range agent.Status.Keys {
				rows = append(rows, []string{key.KID, map[bool]string{true: "the operator", false: "its holder"}[key.Generated], expiry(key.ExpiresAt)})
			}
			terminal.Table(cmd.OutOrStdout(), rows)
		})
	})
}

func (a *app) getKey() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get AGENT",
		Short: "Save the key file that the operator made",
		Long: `Save an agent's key file from its Secret, with mode 0600. Under a private CA,
its certificate is saved beside the file, where token, call and doctor find it.`,
		Example: "  chokepoint key get issues-agent -n payments",
	}
	var destination keyDestination
	destination.addFlags(cmd, "AGENT.chokepoint.json")
	return a.onAgent(cmd, func(ctx context.Context, c *cluster.Client, agent *v1alpha1.Agent, _ []string) error {
		file, ca, err := generatedKey(ctx, c, agent)
		if err = cmp.Or(err, destination.prepare(agent)); err != nil {
			return err
		}
		return a.saveKey(&destination, file, ca)
	})
}

func (a *app) createKey() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create AGENT",
		Short: "Make a key here, and give the cluster only its public half",
		Long: `Make a key on this machine, save it as a key file with mode 0600, and add its
public half to spec.keys.public of the Agent. The private key is nowhere else.

If Git holds the Agent, give --no-apply and commit the YAML that is printed.`,
		Example: "  chokepoint key create issues-agent -n payments --expires-in 720h --file laptop.json",
	}
	var destination keyDestination
	destination.addFlags(cmd, "AGENT.chokepoint.json")
	lifetime := cmd.Flags().Duration("expires-in", 0, "how long the key lasts, such as 720h (default: until it is revoked)")
	origin := cmd.Flags().String("origin", "", "Chokepoint's `URL`, if the Agent has no server to take it from")
	noApply := cmd.Flags().Bool("no-apply", false, "leave the Agent as it is, and print the entry to add to it")
	return a.onAgent(cmd, func(ctx context.Context, c *cluster.Client, agent *v1alpha1.Agent, _ []string) error {
		if *lifetime < 0 || *noApply && destination.path == "-" {
			return errors.New("--expires-in must be positive, and --no-apply needs standard output for itself")
		}
		file, ca, err := newKeyFile(ctx, c, agent, *origin)
		if err = cmp.Or(err, destination.prepare(agent)); err != nil {
			return err
		}
		public := v1alpha1.AgentPublicKey{KID: file.KID, PublicKey: token.FormatPublicKey(file.PrivateKey)}
		if *lifetime > 0 {
			public.ExpiresAt = new(metav1.NewTime(time.Now().Add(*lifetime)))
		}
		changed := agent.DeepCopy()
		changed.Spec.Keys = cmp.Or(changed.Spec.Keys, &v1alpha1.AgentKeys{})
		changed.Spec.Keys.Public = append(changed.Spec.Keys.Public, public)
		if *noApply {
			if err := a.saveKey(&destination, file, ca); err != nil {
				return err
			}
			return a.print(&format{name: "yaml"}, map[string]any{"spec": map[string]any{"keys": changed.Spec.Keys}}, nil)
		}
		// A trial first, so that no file is replaced by a key that the cluster then refuses.
		if err := patchOwnKeys(ctx, c, agent, changed.Spec.Keys.Public, client.DryRunAll); err != nil {
			return err
		}
		if err := a.saveKey(&destination, file, ca); err != nil {
			return err
		}
		if err := patchOwnKeys(ctx, c, agent, changed.Spec.Keys.Public); err != nil {
			return err
		}
		return awaitAgent(ctx, c, agent, func() bool { return accepts(agent, file.KID) })
	})
}

// patchOwnKeys fails if someone else has changed the Agent's spec since it was read.
func patchOwnKeys(ctx context.Context, c *cluster.Client, agent *v1alpha1.Agent, public []v1alpha1.AgentPublicKey, options ...client.PatchOption) error {
	change := access.Operation{Op: "add", Path: "/spec/keys/public", Value: public}
	if agent.Spec.Keys == nil {
		change = access.Operation{Op: "add", Path: "/spec/keys", Value: v1alpha1.AgentKeys{Public: public}}
	}
	patch, err := json.Marshal([]access.Operation{{Op: "test", Path: "/metadata/generation", Value: agent.Generation}, change})
	if err != nil {
		return err
	}
	return c.Patch(ctx, agent.DeepCopy(), client.RawPatch(types.JSONPatchType, patch), options...)
}

func newKeyFile(ctx context.Context, c *cluster.Client, agent *v1alpha1.Agent, origin string) (*token.KeyFile, []byte, error) {
	key := token.NewKey()
	key.KeyID = ownKeyPrefix + key.KeyID
	file := &token.KeyFile{ClientID: inventory.ID(agent), KID: key.KeyID, PrivateKey: key, Servers: map[string]string{}}
	for _, server := range agent.Status.Servers {
		file.Servers[names.Qualified(server.Namespace, server.Name)] = server.URL
		if found, _, ok := strings.Cut(server.URL, names.MCPPrefix); ok {
			origin = cmp.Or(origin, found)
		}
	}
	generated, ca, unreadable := generatedKey(ctx, c, agent)
	if unreadable == nil {
		origin = cmp.Or(origin, strings.TrimSuffix(generated.TokenEndpoint, names.TokenPath))
	}
	if origin == "" {
		return nil, nil, errors.New("the Agent has no server to tell the origin from: give --origin")
	}
	file.TokenEndpoint = strings.TrimSuffix(origin, "/") + names.TokenPath
	return file, ca, nil
}

func (a *app) rotateKey() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate AGENT",
		Short: "Have the operator make a new key, and keep the old one for a while",
		Long: `Have the operator replace the key in the agent's Secret. The old key works until
spec.keys.overlap has passed, an hour by default. For a leaked key, use revoke.`,
	}
	var destination keyDestination
	destination.addFlags(cmd, "none is saved")
	return a.onAgent(cmd, func(ctx context.Context, c *cluster.Client, agent *v1alpha1.Agent, _ []string) error {
		if !policy.GeneratesKey(agent) {
			return errors.New("this Agent's generated key is switched off: make a new key with 'key create', then revoke the old one")
		}
		saves, before := destination.path != "", agent.DeepCopy()
		old, _, unreadable := generatedKey(ctx, c, agent)
		if saves {
			if err := cmp.Or(unreadable, destination.prepare(agent)); err != nil {
				return err
			}
		}
		if err := annotate(ctx, c, agent, v1alpha1.RotateKeyAnnotation, time.Now().UTC().Format(time.RFC3339Nano)); err != nil {
			return err
		}
		var file *token.KeyFile
		var ca []byte
		// The new key is accepted first, and goes into the Secret only when every policy holds it.
		err := awaitAgent(ctx, c, agent, func() bool {
			if unreadable != nil {
				return slices.ContainsFunc(agent.Status.Keys, func(key v1alpha1.AcceptedKey) bool { return key.Generated && !accepts(before, key.KID) })
			}
			file, ca, _ = generatedKey(ctx, c, agent)
			return file != nil && file.KID != old.KID
		})
		if err != nil {
			return err
		}
		a.notef("Agent %s has a new key, in the Secret %s. The old one works until the overlap ends.\n", inventory.ID(agent), agent.Status.KeySecret)
		if saves {
			return a.saveKey(&destination, file, ca)
		}
		return nil
	})
}

func (a *app) revokeKey() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke AGENT [KID]",
		Short: "Stop accepting a key at once, and the tokens that it obtained",
		Long: `Stop accepting a key at once, and with it the tokens that it obtained.

With no KID, or the KID of a key that the operator made, this deletes the agent's
Secret: all such keys end, and the operator makes a new one. With the KID of a
key in spec.keys.public, it removes that entry; remove it from Git too.
Put -- before a KID that starts with a dash.`,
		Example: `  chokepoint key revoke issues-agent -n payments
  chokepoint key revoke issues-agent -n payments --all`,
		Args: takes(1, 2),
	}
	all := cmd.Flags().Bool("all", false, "revoke every key, those in spec.keys.public too")
	return a.onAgent(cmd, func(ctx context.Context, c *cluster.Client, agent *v1alpha1.Agent, kids []string) error {
		kept := slices.DeleteFunc(slices.Clone(ownKeys(agent)), func(key v1alpha1.AgentPublicKey) bool { return *all || slices.Contains(kids, key.KID) })
		own := len(kept) < len(ownKeys(agent))
		// Without such a key, a Secret of that name may be someone else's.
		hasGenerated := slices.ContainsFunc(agent.Status.Keys, func(key v1alpha1.AcceptedKey) bool { return key.Generated })
		generated := hasGenerated && (*all || !own && (len(kids) == 0 || accepts(agent, kids[0])))
		if !own && !generated {
			return fmt.Errorf("there is no such key: '%s' shows them", a.command("key", "list", inventory.ID(agent)))
		}
		var revoked []string
		for _, key := range agent.Status.Keys {
			if key.Generated && generated || !key.Generated && (*all || slices.Contains(kids, key.KID)) {
				revoked = append(revoked, key.KID)
			}
		}
		if own {
			if err := patchOwnKeys(ctx, c, agent, kept); err != nil {
				return err
			}
		}
		if secret := agent.Status.KeySecret; generated {
			err := c.Delete(ctx, &corev1.Secret{Namespace: agent.Namespace, Name: secret})
			if client.IgnoreNotFound(err) != nil {
				return err
			}
		}
		if err := awaitAgent(ctx, c, agent, func() bool {
			return !slices.ContainsFunc(revoked, func(kid string) bool { return accepts(agent, kid) })
		}); err != nil {
			return err
		}
		a.printf("Revoked %s of Agent %s.\n", terminal.Count(len(revoked), "key"), inventory.ID(agent))
		if generated {
			a.printf("To save the new one: %s\n", a.command("key", "get", inventory.ID(agent)))
		}
		if len(kept) > 0 {
			a.printf("Still accepted: %s in spec.keys.public.\n", terminal.Count(len(kept), "key"))
		}
		return nil
	})
}

package cli

import (
	"context"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/chokepoint-operator/chokepoint/internal/agentclient"
	"github.com/chokepoint-operator/chokepoint/internal/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/doctor"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
)

func (a *app) doctor() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [KEY_FILE]",
		Short: "Check an installation, or an agent's key file",
		Long: `Check the installation: its API, its workloads, every object, and its origin.

With a key file or --agent, check what an agent needs, with no cluster: the file,
the origin, TLS, the clock and the key. With a person's token it tries a whole
exchange. Without one it sends a made-up token, which leaves an Incident.

The exit code is 1 if a check fails.`,
		Example: `  chokepoint doctor
  chokepoint doctor issues-agent.chokepoint.json`,
		Args: takes(0, 1),
	}
	output, c := outputFlag(cmd), a.credentialFlags(cmd)
	system := cmd.Flags().String("system-namespace", names.DefaultSystemNamespace, "the namespace that the chart is installed in")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			c.keyFile = args[0]
		}
		var report doctor.Report
		if c.keyFile != "" || c.agent != "" {
			a.examineKey(cmd.Context(), &report, c)
		} else if err := a.examineInstall(cmd.Context(), &report, *system, c.caFile); err != nil {
			return err
		}
		err := a.print(output, report, func() {
			var rows [][]string
			for _, result := range report {
				rows = append(rows, []string{result.Outcome, result.Check, result.Message})
			}
			terminal.Table(cmd.OutOrStdout(), rows)
		})
		if err == nil && !report.Healthy() {
			return no("")
		}
		return err
	}
	return cmd
}

func (a *app) examineKey(ctx context.Context, report *doctor.Report, c *credentials) {
	agent, subject, err := a.actAs(ctx, c)
	if err != nil {
		report.Add(doctor.Failed, "file", "%s", cluster.Explain(err))
		return
	}
	report.Add(doctor.OK, "file", "the key %s of Agent %s", agent.Key.KID, agent.Key.ClientID)
	if info, err := os.Stat(c.keyFile); err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
		report.Add(doctor.Warning, "file", "others can read it: %s", terminal.Command("chmod", "600", c.keyFile))
	}
	report.Key(ctx, agent, subject)
}

func (a *app) examineInstall(ctx context.Context, report *doctor.Report, systemNamespace, caFile string) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	ca, err := readOptional(a.root.InOrStdin(), caFile)
	if err != nil {
		return err
	}
	web, err := agentclient.HTTPClient(ca)
	if err == nil {
		report.Install(ctx, c, systemNamespace, web)
	}
	return err
}

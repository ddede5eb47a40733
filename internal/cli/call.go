package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/chokepoint-operator/chokepoint/internal/agentclient"
	"github.com/chokepoint-operator/chokepoint/internal/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/manifest"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const (
	keyVariable     = "CHOKEPOINT_KEY"
	subjectVariable = "CHOKEPOINT_SUBJECT_TOKEN"
	credentialsHelp = `The agent's key comes from --key, from the file that $` + keyVariable + ` names, or with
--agent from the cluster. The person's token comes from --subject-token-file or
from $` + subjectVariable + `, never from the command line, which others can see.`
)

// credentials are the flags with which a command acts as an agent.
type credentials struct{ keyFile, agent, caFile, subjectFile string }

func (a *app) credentialFlags(cmd *cobra.Command) *credentials {
	c := &credentials{}
	cmd.Flags().StringVar(&c.keyFile, "key", "", "the agent's key `FILE`")
	cmd.Flags().StringVar(&c.agent, "agent", "", "read the key of this Agent from the cluster")
	cmd.Flags().StringVar(&c.caFile, "ca-file", "", "also trust the certificates in this `FILE` (default: the CA file beside the key file)")
	cmd.Flags().StringVar(&c.subjectFile, "subject-token-file", "", "the `FILE` with the person's token (- for standard input)")
	cmd.MarkFlagsMutuallyExclusive("key", "agent")
	_ = cmd.RegisterFlagCompletionFunc("agent", a.completeFlag(a.namesOf("Agent")))
	return c
}

func (a *app) actAs(ctx context.Context, c *credentials) (agent *agentclient.Client, subject string, err error) {
	agent = &agentclient.Client{}
	var ca []byte
	if agent.Key, ca, err = a.readKey(ctx, c); err != nil {
		return nil, "", err
	}
	if c.caFile != "" {
		if ca, err = manifest.ReadFile(a.root.InOrStdin(), c.caFile); err != nil {
			return nil, "", err
		}
	}
	if agent.HTTP, err = agentclient.HTTPClient(ca); err != nil {
		return nil, "", err
	}
	if c.subjectFile == "" {
		return agent, bareToken(os.Getenv(subjectVariable)), nil
	}
	text, err := manifest.ReadFile(a.root.InOrStdin(), c.subjectFile)
	return agent, bareToken(string(text)), err
}

func (a *app) readKey(ctx context.Context, c *credentials) (*token.KeyFile, []byte, error) {
	if c.agent != "" {
		connection, agent, err := a.getAgent(ctx, c.agent)
		if err != nil {
			return nil, nil, err
		}
		return generatedKey(ctx, connection, agent)
	}
	path := cmp.Or(c.keyFile, os.Getenv(keyVariable))
	if path == "" {
		return nil, nil, errors.New("say which agent to act as, with --key FILE or --agent NAME")
	}
	data, err := manifest.ReadFile(a.root.InOrStdin(), path)
	if err != nil {
		return nil, nil, err
	}
	file, err := token.ParseKeyFile(data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	ca, err := os.ReadFile(caPathFor(path))
	if err != nil {
		ca, _ = os.ReadFile(filepath.Join(filepath.Dir(path), caName)) // Under a public CA there is none.
	}
	return file, ca, nil
}

// exchange also returns the MCP URL of server, if that is set. With narrow, the token is for it alone.
func (a *app) exchange(ctx context.Context, c *credentials, server string, narrow bool) (agent *agentclient.Client, address string, granted *agentclient.Token, err error) {
	agent, subject, err := a.actAs(ctx, c)
	if err == nil && subject == "" {
		err = errors.New("give the person's token, with --subject-token-file or in $" + subjectVariable)
	}
	if err == nil && server != "" {
		address, err = agent.ServerURL(server)
	}
	if err == nil {
		granted, err = agent.Exchange(ctx, subject, map[bool]string{true: address}[narrow])
	}
	return agent, address, granted, a.explainRefusal(err)
}

// explainRefusal makes a refusal the answer no, and says how to find its cause.
func (a *app) explainRefusal(err error) error {
	var message string
	if refused, ok := errors.AsType[*agentclient.Refused](err); ok {
		message = refused.Error()
	} else if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && (answer.Code > -32000 || answer.Code < -32019) {
		// The SDK gives its own failures the codes between those.
		message = answer.Message
		var data struct{ Elicitations []struct{ URL string } }
		if json.Unmarshal(answer.Data, &data) == nil && len(data.Elicitations) > 0 && !strings.Contains(message, data.Elicitations[0].URL) {
			message += " Open " + data.Elicitations[0].URL
		}
	} else if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w; under a private CA, give its certificate with --ca-file", err)
	} else {
		return err
	}
	a.notef("%s\n", message)
	if codes := cluster.Codes(message); codes != nil && strings.Contains(message, "Reference") {
		return no("To see why: " + a.command("incident", codes[0]))
	}
	return no("")
}

func (a *app) token() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token [SERVER]",
		Short: "Exchange a person's token for an access token, as an agent does",
		Long: `Exchange a person's token for an access token, and print it. It lasts five
minutes at most. With SERVER it works for that server only, and at its proxy.

` + credentialsHelp,
		Example: "  chokepoint token --key issues-agent.chokepoint.json --subject-token-file alice.jwt",
		Args:    takes(0, 1), ValidArgsFunction: a.complete(a.namesOf("McpServer")),
	}
	output, c := outputFlag(cmd), a.credentialFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, _, granted, err := a.exchange(cmd.Context(), c, strings.Join(args, ""), true)
		if err != nil {
			return err
		}
		return a.print(output, granted, func() { a.printf("%s\n", granted.AccessToken) })
	}
	return cmd
}

func (a *app) call() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call SERVER [TOOL] [NAME=VALUE...]",
		Short: "Call a tool through Chokepoint, as an agent does",
		Long: `Call a tool through Chokepoint, or with no TOOL list those that the person may
use. The exit code is 1 if the call is refused or the tool reports an error.

` + argumentsHelp + "\n\n" + credentialsHelp,
		Example: `  chokepoint call issues --key issues-agent.chokepoint.json --subject-token-file alice.jwt
  chokepoint call issues close_issue repo=payments number=7 --agent issues-agent -n payments`,
		Args: takes(1, -1), ValidArgsFunction: a.complete(a.namesOf("McpServer"), a.toolNames),
	}
	output, c, object := outputFlag(cmd), a.credentialFlags(cmd), argumentsFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		agent, address, granted, err := a.exchange(ctx, c, args[0], false)
		if err != nil {
			return err
		}
		session, err := agent.Connect(ctx, address, granted.AccessToken, version())
		if err != nil {
			return a.explainRefusal(err)
		}
		defer session.Close()
		if len(args) == 1 {
			return a.explainRefusal(a.printTools(ctx, session, output))
		}
		arguments, err := a.arguments(*object, args[2:], schemaOf(ctx, session, args[1]))
		if err != nil {
			return err
		}
		params := &mcp.CallToolParams{Name: args[1]}
		if arguments != nil {
			params.Arguments = json.RawMessage(arguments)
		}
		result, err := session.CallTool(ctx, params)
		if err != nil {
			return a.explainRefusal(err)
		}
		if err = a.print(output, result, func() { a.printResult(result) }); err == nil && result.IsError {
			return no("The tool reported an error.")
		}
		return err
	}
	return cmd
}

// schemaOf returns nil for a tool that is not listed: the call then says why.
func schemaOf(ctx context.Context, session *mcp.ClientSession, name string) any {
	for tool, err := range session.Tools(ctx, nil) {
		if err == nil && tool.Name == name {
			return tool.InputSchema
		}
	}
	return nil
}

func (a *app) printTools(ctx context.Context, session *mcp.ClientSession, output *format) error {
	tools, rows := []*mcp.Tool{}, [][]string{{"TOOL", "DESCRIPTION"}}
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		summary, _, _ := strings.Cut(strings.TrimSpace(tool.Description), "\n")
		tools, rows = append(tools, tool), append(rows, []string{tool.Name, fmt.Sprintf("%.100s", summary)})
	}
	return a.print(output, tools, func() { terminal.Table(a.root.OutOrStdout(), rows) })
}

func (a *app) printResult(result *mcp.CallToolResult) {
	parts := []any{result.StructuredContent}
	if len(result.Content) > 0 || result.StructuredContent == nil {
		parts = nil
	}
	for _, content := range result.Content {
		parts = append(parts, content)
	}
	for _, part := range parts {
		text, _ := terminal.JSON(part, "  ") // It was just decoded from JSON.
		if plain, ok := part.(*mcp.TextContent); ok {
			text = terminal.Lines(plain.Text)
		}
		fmt.Fprintln(a.root.OutOrStdout(), strings.TrimSuffix(text, "\n"))
	}
}

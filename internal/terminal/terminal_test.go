package terminal_test

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/chokepoint-operator/chokepoint/internal/terminal"
)

func TestHiddenCharactersShow(t *testing.T) {
	for text, want := range map[string]string{
		"café 日本 🙂":          "café 日本 🙂",
		"\x1b[2J\r\n":        `\x1b[2J\r\n`,
		"a\u200bb\u202e":     `a\u200bb\u202e`,
		"\U000e0041":         `\U000e0041`,
		"a\ufe0f\U000e0100":  `a\ufe0f\U000e0100`,
		"\u3164\u2800\u009b": `\u3164\u2800\u009b`,
	} {
		require.Equal(t, want, terminal.Line(text))
	}
	var out strings.Builder
	terminal.Printf(&out, "%s|%3d|%v\n", "a\nb", 7, errors.New("\a"))
	require.Equal(t, `a\nb|  7|\a`+"\n", out.String())
}

func randomText(random *rand.Rand) string {
	pieces := []string{
		"yes", "No", "on", "y", "null", "~", "1e3", "0x1F", "1:30", "2027-01-01", "<<", "=", "a", "é", "🙂", " ", "\t", "\n", "\r", "\n\n",
		": ", " #", "- ", "---", "'", `"`, `\`, "$(x)", "`", "*", "!", "\x1b", "\x7f", "\u0085", "\u00a0", "\u2028", "\u200b", "\ufeff", "\ufe0f", "\U000e0041",
	}
	var text strings.Builder
	for range random.IntN(5) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestEncodedTextIsVisibleAndReadsBackTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		value := map[string][]string{randomText(random): {randomText(random), randomText(random)}}
		asJSON, err := terminal.JSON(value, "  ")
		require.NoError(t, err)
		asYAML, err := terminal.YAML(value)
		require.NoError(t, err)
		require.False(t, strings.ContainsFunc(asJSON+asYAML, func(r rune) bool { return r != '\n' && terminal.IsHidden(r) }), asYAML)

		viaKubectl, err := yaml.YAMLToJSON([]byte(asYAML))
		require.NoError(t, err, asYAML)
		for _, encoded := range [][]byte{[]byte(asJSON), viaKubectl} {
			var decoded map[string][]string
			require.NoError(t, json.Unmarshal(encoded, &decoded), asYAML)
			require.Equal(t, value, decoded, asYAML)
		}
	}
}

func TestAShellReadsEachWordBack(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	words := []string{"printf", `%s\n`}
	for range 500 {
		words = append(words, terminal.Line(randomText(random)))
	}
	output, err := exec.CommandContext(t.Context(), "sh", "-c", terminal.Command(words...)).Output()
	require.NoError(t, err)
	require.Equal(t, strings.Join(words[2:], "\n")+"\n", string(output))
}

package cli_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/cli"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

func (s *shell) callWith(key string, args ...string) result {
	return s.piping(s.Provider.Token("alice") + "\r\n").try(append([]string{"call", "issues", "--key", key, "--subject-token-file", "-"}, args...)...)
}

func (s *shell) awaitCall(key string, code int) {
	s.t.Helper()
	s.Eventually("the call has its answer", func() bool { return s.callWith(key, "read").code == code })
}

func (s *shell) requirePrivate(path string) {
	info, err := os.Stat(path)
	require.NoError(s.t, err)
	require.Equal(s.t, os.FileMode(0o600), info.Mode().Perm())
}

func TestADeveloperTriesAToolFromALaptop(t *testing.T) {
	s := newShell(t)
	_, url := s.withIssues("")
	key := filepath.Join(s.dir, "bot.chokepoint.json")
	s.run("key", "get", "bot", "--file", s.dir)
	s.requirePrivate(key)
	s.awaitCall(key, cli.ExitOK)

	require.Regexp(t, `read +Does read.\nwipe +Does wipe.`, s.callWith(key).stdout)
	require.Equal(t, `{"id":9007199254740993,"repo":"a\u202eb"}`+"\n", s.callWith(key, "read", "repo=a\u202eb", "id=9007199254740993").stdout)

	narrowed := s.piping(s.Provider.Token("alice")).run("token", "issues", "--agent", "bot", "--subject-token-file", "-").stdout
	s.Allowed(s.ProxyURL("issues"), strings.TrimSpace(narrowed), "read", nil)
	s.Allowed(url, strings.TrimSpace(narrowed), "read", nil)
	elsewhere := s.piping(s.Provider.Token("alice")).exits(cli.ExitFailed, "call", s.NewServer().URL, "--key", key, "--subject-token-file", "-")
	require.Contains(t, elsewhere.stderr, "not under this key's origin")

	refused := s.callWith(key, "absent")
	require.Equal(t, cli.ExitNo, refused.code)
	require.Contains(t, s.piping(refused.stderr).run("incident", "-", "--wait", "1m").stdout, "ToolNotOffered")

	s.run("suspend", "bot")
	s.awaitCall(key, cli.ExitNo)
	s.run("resume", "bot")
	s.awaitCall(key, cli.ExitOK)
}

func TestKeyGetPassesOverSomeoneElsesSecret(t *testing.T) {
	s := newShell(t)
	s.withIssues("")
	require.NoError(t, s.TryApply(`
apiVersion: v1
kind: Secret
metadata: {name: late-chokepoint}
stringData: {late.chokepoint.json: %q}`, s.KeyFile("bot").Marshal()))
	require.NoError(t, s.TryApply("kind: Agent\nmetadata: {name: late}\nspec: {}"))
	s.Eventually("the cause is named", func() bool {
		return strings.Contains(s.exits(cli.ExitFailed, "key", "get", "late", "--file", "-").stderr, "Chokepoint did not make it")
	})
}

func TestKeysAreRotatedCreatedAndRevoked(t *testing.T) {
	s := newShell(t)
	s.withIssues("")
	first, second, own := filepath.Join(s.dir, "first"), s.file("second", ""), filepath.Join(s.dir, "own")
	require.NoError(t, os.Chmod(second, 0o644))
	s.run("key", "get", "bot", "--file", first)
	s.run("key", "rotate", "bot", "--file", second)
	s.run("key", "create", "bot", "--file", own, "--expires-in", "1h")
	for _, key := range []string{first, second, own} {
		s.requirePrivate(key)
		s.awaitCall(key, cli.ExitOK)
	}
	var keys []v1alpha1.AcceptedKey
	s.decode(s.run("key", "list", "bot", "-o", "json"), &keys)
	require.Len(t, keys, 3)
	require.Contains(t, s.exits(cli.ExitFailed, "key", "get", "bot", "--file", own).stderr, "would lose")

	require.Contains(t, s.run("key", "revoke", "bot").stdout, "Revoked 2 keys")
	s.awaitCall(first, cli.ExitNo)
	s.awaitCall(second, cli.ExitNo)
	s.awaitCall(own, cli.ExitOK)
	s.run("key", "get", "bot", "--file", first)
	s.awaitCall(first, cli.ExitOK)

	s.exits(cli.ExitFailed, "key", "revoke", "bot", "typo")
	s.run("key", "revoke", "bot", keys[2].KID)
	s.awaitCall(own, cli.ExitNo)
	s.awaitCall(first, cli.ExitOK)
}

func TestDoctorNamesWhatIsWrongWithAKeyFile(t *testing.T) {
	s := newShell(t)
	s.withIssues("")
	s.Exchange("bot", s.Provider.Token("alice"))
	good := s.KeyFile("bot")
	changed := func(change func(*token.KeyFile)) string {
		file := *good
		change(&file)
		return string(file.Marshal())
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(string(good.Marshal()))
	require.NoError(t, err)
	for _, text := range []string{utf16, "\ufeff" + strings.ReplaceAll(string(good.Marshal()), "\n", "\r\n")} {
		require.Regexp(t, `ok +key +the token service accepts it`, s.run("doctor", s.file("key.json", text)).stdout)
	}

	late := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Date", time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat))
		_, _ = w.Write([]byte(`{"issuer": "http://` + r.Host + `"}`))
	}))
	defer late.Close()
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	for text, want := range map[string]string{
		strings.Replace(string(good.Marshal()), `"kid":`, `kid:`, 1):                          `FAIL +file +\S+key.json: line 4`,
		changed(func(f *token.KeyFile) { f.PrivateKey = token.NewKey() }):                     `FAIL +key +.*invalid_client`,
		changed(func(f *token.KeyFile) { f.TokenEndpoint = late.URL + names.TokenPath }):      `FAIL +clock`,
		changed(func(f *token.KeyFile) { f.TokenEndpoint = untrusted.URL + names.TokenPath }): `FAIL +TLS .*--ca-file`,
	} {
		require.Regexp(t, want, s.exits(cli.ExitNo, "doctor", s.file("key.json", text)).stdout)
	}
}

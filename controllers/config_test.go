package controllers_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/controllers"
)

func TestParseConfig(t *testing.T) {
	config, err := controllers.ParseConfig(nil)
	require.NoError(t, err)
	require.Equal(t, controllers.DefaultConfig(), config)

	config, err = controllers.ParseConfig([]byte("tokenService: {resources: {requests: {cpu: 2}}}"))
	require.NoError(t, err)
	require.Equal(t, "2", config.TokenService.Resources.Requests.Cpu().String())
	require.Equal(t, "512Mi", config.TokenService.Resources.Limits.Memory().String())

	for document, cause := range map[string]string{
		"address: https://example.com":     `unknown field "address"`,
		"origin: example.com":              "write origin as",
		"origin: https://example.com/path": "write origin as",
		"tls: {issuerRef: {name: ''}}":     "tls.issuerRef.name",
		"proxy: {replicas: 0}":             "at least 1",
		"signingKeys: {signAfter: -1s}":    "negative",
		"incidents: {max: 0}":              "more than zero",
	} {
		_, err := controllers.ParseConfig([]byte(document))
		require.ErrorContains(t, err, cause, document)
	}
}

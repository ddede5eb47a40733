package egress

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

// The dialer's check is called by hand, so nothing is dialled.
func TestLinkLocalAndMetadataAddressesAreRefused(t *testing.T) {
	check := Dialer().Control
	for _, address := range []string{
		"169.254.169.254:80", "169.254.0.1:443", "[fe80::1%eth0]:80", "[::ffff:169.254.169.254]:80",
		"[fd00:ec2::254]:80", "100.100.100.200:80", "[64:ff9b::a9fe:a9fe]:80", "224.0.0.1:80",
	} {
		require.ErrorIs(t, check("tcp", address, nil), ErrForbiddenAddress, address)
	}
	for _, address := range []string{"10.96.0.10:80", "127.0.0.1:80", "[fd00:10::1]:80", "192.0.2.1:443"} {
		require.NoError(t, check("tcp", address, nil), address)
	}
}

func TestTheClientFollowsNoRedirect(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect))
	defer server.Close()
	client, err := HTTPClient("")
	require.NoError(t, err)
	response, err := client.Get(server.URL)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusTemporaryRedirect, response.StatusCode)
}

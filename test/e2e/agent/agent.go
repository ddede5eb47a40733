// Package agent is the agent of the end-to-end tests. It runs in a pod, uses only the files that a
// real agent would mount, and takes its orders over HTTP.
package agent

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Where the pod mounts its key Secret and its ServiceAccount token.
const (
	keyFilePath        = "/var/run/chokepoint/issues-agent.chokepoint.json"
	caPath             = "/var/run/chokepoint/ca.crt"
	serviceAccountPath = "/var/run/identity/token"
)

// Exchange asks for an access token.
type Exchange struct {
	// SubjectToken is a person's token. Without one, the pod's ServiceAccount token is used.
	SubjectToken string
	Resource     string
}

// Call is one MCP request.
type Call struct {
	URL, Token, Body string
}

// Answer is what came back.
type Answer struct {
	// Status is 0 if there was no answer, and Body then says why.
	Status int
	Body   string
	// Token and KID, the agent key that was used, are set by an exchange.
	Token, KID string
	// Serial is that of the certificate that the other side showed.
	Serial string
}

// Succeeded says whether a tool ran and gave a result.
func (a Answer) Succeeded() bool {
	return a.Status == http.StatusOK && strings.Contains(a.Body, `"content"`) && !strings.Contains(a.Body, `"isError":true`)
}

// Handler takes the tests' orders.
func Handler() http.Handler {
	var load load
	mux := http.NewServeMux()
	handle(mux, "/exchange", func(order Exchange) Answer { return once(order.send) })
	handle(mux, "/call", func(order Call) Answer { return once(order.send) })
	handle(mux, "/load/start", load.start)
	handle(mux, "/load/counts", func(struct{}) Counts { return load.snapshot() })
	handle(mux, "/load/stop", func(struct{}) Counts { return load.stop() })
	return mux
}

func handle[In, Out any](mux *http.ServeMux, path string, do func(In) Out) {
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var order In
		if err := json.NewDecoder(r.Body).Decode(&order); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_ = json.NewEncoder(w).Encode(do(order))
	})
}

// once sends on a connection of its own.
func once(send func(*http.Client) Answer) Answer {
	client, err := newClient()
	if err != nil {
		return Answer{Body: err.Error()}
	}
	defer client.CloseIdleConnections()
	return send(client)
}

// Roots holds the ca.crt of the mounted key Secret, which has none with TLS off.
func Roots() (*x509.CertPool, error) {
	ca, err := os.ReadFile(caPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return roots, nil
}

func newClient() (*http.Client, error) {
	roots, err := Roots()
	return &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}, err
}

func (e Exchange) send(client *http.Client) Answer {
	file, form, err := e.form()
	if err != nil {
		return Answer{Body: err.Error()}
	}
	answer := post(client, file.TokenEndpoint, form.Encode(), http.Header{"Content-Type": {"application/x-www-form-urlencoded"}})
	var granted struct {
		AccessToken string `json:"access_token"`
	}
	if json.Unmarshal([]byte(answer.Body), &granted) == nil {
		answer.Token, answer.KID = granted.AccessToken, file.KID
	}
	return answer
}

// form reads the mounted files anew, since the kubelet replaces them.
func (e Exchange) form() (*token.KeyFile, url.Values, error) {
	data, err := os.ReadFile(keyFilePath)
	if err != nil {
		return nil, nil, err
	}
	file, err := token.ParseKeyFile(data)
	if err != nil {
		return nil, nil, err
	}
	if e.SubjectToken == "" {
		if data, err = os.ReadFile(serviceAccountPath); err != nil {
			return nil, nil, err
		}
		e.SubjectToken = string(data)
	}
	assertion, err := file.Assertion(time.Now())
	form := url.Values{
		"grant_type":            {"urn:ietf:params:oauth:grant-type:token-exchange"},
		"subject_token":         {e.SubjectToken},
		"subject_token_type":    {"urn:ietf:params:oauth:token-type:access_token"},
		"client_id":             {file.ClientID},
		"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
		"client_assertion":      {assertion},
	}
	if e.Resource != "" {
		form.Set("resource", e.Resource)
	}
	return file, form, err
}

func (c Call) send(client *http.Client) Answer {
	return post(client, c.URL, c.Body, http.Header{
		"Authorization": {"Bearer " + c.Token},
		"Content-Type":  {"application/json"},
		"Accept":        {"application/json, text/event-stream"},
	})
}

// post never retries, so every fault on the way shows.
func post(client *http.Client, url, body string, header http.Header) Answer {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return Answer{Body: err.Error()}
	}
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		return Answer{Body: err.Error()}
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return Answer{Body: fmt.Sprintf("reading a %d reply: %v", response.StatusCode, err)}
	}
	answer := Answer{Status: response.StatusCode, Body: string(data)}
	if response.TLS != nil {
		answer.Serial = response.TLS.PeerCertificates[0].SerialNumber.String()
	}
	return answer
}

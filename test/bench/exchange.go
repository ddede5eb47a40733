package main

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/valyala/fasthttp"

	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/test/bench/load"
	"github.com/chokepoint-operator/chokepoint/test/bench/process"
	"github.com/chokepoint-operator/chokepoint/test/bench/report"
	"github.com/chokepoint-operator/chokepoint/test/bench/rig"
)

// exchange measures the token endpoint with each replay store, beside its bare cryptography.
func (b *bench) exchange(ctx context.Context) error {
	agent := inWorkspace(defaultServer)
	r, _, err := b.startWorkspace(ctx, "exchange", agent)
	if err != nil {
		return err
	}
	defer r.Close()
	key, keyErr := r.KeyFile(ctx, agent)
	valkey, valkeyURL, err := r.StartValkey(ctx)
	if err := errors.Join(keyErr, err); err != nil {
		return err
	}
	newTrial := func(name string, flags []string, store ...process.PID) (*trial, error) {
		network, err := r.StartNetwork(ctx, rig.NetworkOptions{TokenServiceFlags: flags})
		if err != nil {
			return nil, err
		}
		to := network.TokenEndpoint()
		job := &load.Job{Endpoint: to, Script: &exchangeScript{rig: r, key: key, to: to}}
		return &trial{
			name: name, processes: append([]process.PID{network.TokenService.PID}, store...),
			limit: load.Limit{Duration: 2 * b.duration},
			newJob: func(ctx context.Context) (*load.Job, error) { // A new Valkey issues nothing for 30 seconds.
				return job, process.Await(ctx, name, func() error { return job.Once(ctx) })
			},
		}, nil
	}
	withValkey, valkeyErr := newTrial("Valkey", []string{"--valkey-url", valkeyURL}, valkey.PID)
	withLeases, leasesErr := newTrial("Leases", []string{"--leases-per-namespace=100000", "--leases-overall=100000"}, r.APIServer, r.Etcd)
	bare := &trial{name: "cryptography", processes: []process.PID{process.PID(os.Getpid())}, limit: load.Limit{Duration: b.duration}}
	if bare.local, err = cryptography(); errors.Join(valkeyErr, leasesErr, err) != nil {
		return errors.Join(valkeyErr, leasesErr, err)
	}
	if err := b.interleave(ctx, []*trial{withValkey, bare, withLeases}); err != nil {
		return err
	}

	table := report.NewTable("Exchanges", "Work", "Token service, CPU µs", "Store, CPU µs", "A second", "p50", "p99")
	table.Add("Two verifications and a signature", bare.cpu(), "", "", "", "")
	p50, p99 := withValkey.latency()
	table.Add("With Valkey", withValkey.cpuOf(0), withValkey.cpuOf(1), withValkey.rate(), p50, p99)
	p50, p99 = withLeases.latency()
	store := fmt.Sprintf("API server %s, etcd %s", report.Number(withLeases.cpuOf(1)), report.Number(withLeases.cpuOf(2)))
	table.Add("With Leases, uncapped", withLeases.cpuOf(0), store, withLeases.rate(), p50, p99)
	table.Print(os.Stdout)
	targets := report.NewTargets("Target for exchanges")
	targets.AtMost("Token service and Valkey together ÷ the cryptography", withValkey.ratio(sample.total, bare), 2)
	targets.Print(os.Stdout)
	return nil
}

// cryptography is what no exchange can do without, on payloads the size of real claims.
func cryptography() (func() error, error) {
	key, payload := token.NewKey(), []byte(strings.Repeat("claims", 50))
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	public := key.Public()
	return func() error {
		signed, err := signer.Sign(payload)
		if err != nil {
			return err
		}
		compact, err := signed.CompactSerialize()
		for i := 0; i < 2 && err == nil; i++ {
			if signed, err = jose.ParseSignedCompact(compact, []jose.SignatureAlgorithm{jose.ES256}); err == nil {
				_, err = signed.Verify(public)
			}
		}
		return err
	}, err
}

// exchangeScript signs a new assertion and a new person's token each time, so that no cache helps.
type exchangeScript struct {
	rig *rig.Rig
	key *token.KeyFile
	to  load.Endpoint
}

func numberedPerson(number int) string { return fmt.Sprintf("person-%d", number) }

// Request leaves errors to Check: with a token missing, the exchange is refused.
func (s *exchangeScript) Request(buffer []byte, number int) []byte {
	personToken, _ := s.rig.PersonToken(numberedPerson(number))
	form, _ := rig.ExchangeForm(s.key, personToken)
	body := form.Encode()
	return fmt.Appendf(buffer, "%sContent-Type: application/x-www-form-urlencoded\r\nContent-Length: %d\r\n\r\n%s", s.to.Head(http.MethodPost), len(body), body)
}

func (s *exchangeScript) Check(reply *fasthttp.Response, number int) error {
	var answer struct {
		AccessToken string `json:"access_token"`
	}
	if json.Unmarshal(reply.Body(), &answer) != nil || reply.StatusCode() != http.StatusOK {
		return fmt.Errorf("an exchange got status %d: %.300s", reply.StatusCode(), reply.Body())
	}
	signed, err := jose.ParseSignedCompact(answer.AccessToken, []jose.SignatureAlgorithm{jose.ES256})
	if err != nil {
		return err
	}
	var claims token.Claims
	if json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &claims) != nil || claims.Subject != numberedPerson(number) {
		return errors.New("an exchange gave someone else's token")
	}
	return nil
}

package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const (
	mechanismOAuth = "OAUTHBEARER"
	separator      = "\x01" // between the pairs of an RFC 7628 message
)

// bearerToken is RFC 6750's b64token. Anything else could smuggle in more pairs.
var bearerToken = regexp.MustCompile(`^[A-Za-z0-9._~+/-]+=*$`)

// wellKnown finds what turns an issuer into the address of its metadata.
var wellKnown = regexp.MustCompile(`/\.well-known/(openid-configuration|oauth-authorization-server)(/|$)`)

// OAuthRequest has the fields of conn.OAuthRequest.
type OAuthRequest struct {
	Issuer, ClientID, ClientSecret, Scope, DiscoveryURL, CAFile string
}

type oauthMechanism struct {
	request     OAuthRequest
	discovering bool // no token was sent, to make the server name its issuer
	challenged  bool
}

func (e *Exchange) startOAuth(ctx context.Context) (string, error) {
	if err := e.choose(MethodOAuth); err != nil {
		return "", err
	}
	s := e.settings
	if s.OAuthToken == nil {
		return "", errors.New("the server asked for an OAuth token: set Config.OAuthToken (there is no built-in device flow)")
	}
	m := &oauthMechanism{request: s.OAuth}
	e.sasl = m
	if wellKnown.MatchString(m.request.Issuer) {
		m.request.DiscoveryURL, m.request.Issuer = m.request.Issuer, issuerOf(m.request.Issuer)
	}
	credentials := ""
	if m.discovering = m.request.Issuer != "" && m.request.DiscoveryURL == ""; !m.discovering {
		token, err := s.OAuthToken(ctx, m.request)
		if err != nil {
			return "", fmt.Errorf("getting an OAuth token: %w", err)
		}
		if !bearerToken.MatchString(token) {
			return "", errors.New("the OAuth token is empty or holds characters that a bearer token cannot")
		}
		credentials = "Bearer " + token
	}
	return "n,," + separator + "auth=" + credentials + separator + separator, nil
}

// issuerOf removes the well-known part, which OpenID puts after the issuer's
// path and RFC 8414 before it.
func issuerOf(discoveryURL string) string { return wellKnown.ReplaceAllString(discoveryURL, "$2") }

// challenge handles OAUTHBEARER's only challenge, which says why the token was
// refused. The server follows the reply with an ErrorResponse.
func (m *oauthMechanism) challenge(_ context.Context, data []byte) ([]byte, error) {
	if m.challenged {
		return nil, outOfOrder(codeSASLContinue)
	}
	m.challenged = true
	var refusal struct {
		Status       string `json:"status"`
		Scope        string `json:"scope"`
		DiscoveryURL string `json:"openid-configuration"`
	}
	if err := json.Unmarshal(data, &refusal); err != nil || refusal.Status == "" {
		return nil, errors.New("the server sent a malformed OAuth refusal")
	}
	if !m.discovering {
		return []byte(separator), nil
	}
	if refusal.Status != "invalid_token" {
		return nil, fmt.Errorf("the server refused OAuth with status %q", refusal.Status)
	}
	// A token from one issuer must never go to a server that trusts another.
	if url := refusal.DiscoveryURL; !wellKnown.MatchString(url) || strings.ContainsAny(url, "?#") || issuerOf(url) != m.request.Issuer {
		return nil, fmt.Errorf("the server's OAuth discovery document %q does not belong to oauth_issuer %q", url, m.request.Issuer)
	}
	m.request.DiscoveryURL = refusal.DiscoveryURL
	m.request.Scope = cmp.Or(m.request.Scope, refusal.Scope)
	return []byte(separator), nil
}

func (m *oauthMechanism) finish([]byte) error { return outOfOrder(codeSASLFinal) }

func (m *oauthMechanism) complete() bool { return !m.discovering && !m.challenged }

// Retry returns the settings for a second connection if this one served only
// to learn the server's OAuth issuer and scope, and nil otherwise. Ask once
// the server has refused the login.
func (e *Exchange) Retry() *Settings {
	m, ok := e.sasl.(*oauthMechanism)
	if !ok || !m.discovering || m.request.DiscoveryURL == "" {
		return nil
	}
	next := *e.settings
	next.OAuth = m.request
	return &next
}

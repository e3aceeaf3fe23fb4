package signon

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"taierd/internal/secret"
)

type object = map[string]any

func newKey(t *testing.T) *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

// standIn gives the answers that a real provider would not. Its ID token is right, but for what edits changes.
type standIn struct {
	edits, userInfo object
	signer          *rsa.PrivateKey
}

func (s standIn) start(t *testing.T, key *rsa.PrivateKey) (issuer string) {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	answer := func(path string, body object) {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(body)
		})
	}
	claims := object{"iss": server.URL, "aud": "taierd", "sub": "1", "nonce": "ours", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, s.edits)
	text, _ := json.Marshal(claims)
	if s.signer == nil {
		s.signer = key
	}
	userInfo := object{"sub": "1"}
	maps.Copy(userInfo, s.userInfo)

	mux.Handle("/keys", &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}})
	answer("/token", object{"access_token": "a", "id_token": oidctest.SignIDToken(s.signer, "k", oidc.RS256, string(text))})
	answer("/userinfo", userInfo)
	answer("/.well-known/openid-configuration", object{
		"issuer": server.URL, "token_endpoint": server.URL + "/token", "jwks_uri": server.URL + "/keys",
		"userinfo_endpoint": server.URL + "/userinfo",
	})
	return server.URL
}

func TestWhatIsMadeOfAProvidersAnswer(t *testing.T) {
	key := newKey(t)
	verified := object{"email": "ana@example.com", "email_verified": true, "groups": []string{"a", "b"}}
	for name, c := range map[string]struct {
		standIn
		want string
	}{
		"claims in the ID token": {standIn{edits: verified}, "ana@example.com [a b] <nil>"},
		"claims in the userinfo": {standIn{userInfo: verified}, "ana@example.com [a b] <nil>"},
		"a lone group":           {standIn{edits: object{"groups": "a"}}, "sso:1 [a] <nil>"},
		"an unverified email":    {standIn{edits: object{"email": "ana@example.com", "email_verified": false}}, "sso:1 [] <nil>"},
		"an email whose verdict is on another": {
			standIn{edits: object{"email": "boss@example.com"}, userInfo: object{"email": "me@example.org", "email_verified": true}},
			"me@example.org [] <nil>",
		},
		"another sign-on's token":   {standIn{edits: object{"nonce": "theirs"}}, "is not for this sign-on"},
		"another client's token":    {standIn{edits: object{"aud": "wiki"}}, "expected audience"},
		"another issuer's token":    {standIn{edits: object{"iss": "https://example.org"}}, "different provider"},
		"an expired token":          {standIn{edits: object{"exp": 1}}, "token is expired"},
		"a token with another key":  {standIn{signer: newKey(t)}, "failed to verify"},
		"another person's userinfo": {standIn{userInfo: object{"sub": "2"}}, "of another person"},
	} {
		settings := Settings{Issuer: c.start(t, key), ClientID: "taierd", GroupsClaim: "groups"}
		person, err := New(settings, secret.NewVault(nil), nil).Finish(t.Context(), "", Attempt{Nonce: "ours"}, "code")
		if got := fmt.Sprint(person.Actor(), " ", person.Groups, " ", err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

package e2e_test

import (
	"errors"
	"fmt"
	"io"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"taierd/internal/testkit/pgtest"
)

// inbox is what a receiver has taken. While it is down, it takes nothing.
type inbox struct {
	t        *testing.T
	url      string
	down     atomic.Bool
	mu       sync.Mutex
	messages []string
}

func (b *inbox) take(from io.Reader) error {
	text, err := io.ReadAll(from)
	if b.down.Load() {
		return errors.New("down")
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.messages = append(b.messages, string(text))
	return err
}

func (b *inbox) all() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(b.messages, "\n")
}

func (b *inbox) await(parts ...string) {
	b.t.Helper()
	pgtest.Eventually(b.t, func() error {
		for _, part := range parts {
			if !strings.Contains(b.all(), part) {
				return fmt.Errorf("no %q in:\n%s", part, b.all())
			}
		}
		return nil
	})
}

func webInbox(t *testing.T) *inbox {
	b := &inbox{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if b.take(io.MultiReader(strings.NewReader(r.Header.Get("Webhook-Signature")), r.Body)) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

// mailInbox takes mail only from a sender that has signed in with the password.
func mailInbox(t *testing.T, password string) *inbox {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	b := &inbox{t: t, url: "smtp://taierd@" + listener.Addr().String()}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) {
		return &mailSession{inbox: b, password: password}, nil
	}))
	server.AllowInsecureAuth = true
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return b
}

type mailSession struct {
	*inbox
	password string
	signedIn bool
}

func (*mailSession) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *mailSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		s.signedIn = user == "taierd" && password == s.password
		return nil
	}), nil
}

func (s *mailSession) Mail(string, *smtp.MailOptions) error {
	if !s.signedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *mailSession) Data(r io.Reader) error             { return s.take(quotedprintable.NewReader(r)) }
func (*mailSession) Rcpt(string, *smtp.RcptOptions) error { return nil }
func (*mailSession) Reset()                               {}
func (*mailSession) Logout() error                        { return nil }

package alert

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/mail"
	"net/smtp"
	"net/textproto"
	"net/url"
	"strings"

	gomail "github.com/wneessen/go-mail"

	"taierd/internal/apitypes"
	"taierd/internal/words"
)

var defaultMailPorts = map[string]string{"smtp": "25", "smtps": "465"}

// mail sends an alert as an email.
//
// go-mail writes the message, but its client does not send it. That client gives up on all recipients when the
// server refuses one, and it does not stop for its context once it has connected.
func (c Channel) mail(ctx context.Context, address *url.URL, password string, a apitypes.Alert) error {
	from, err := mail.ParseAddress(c.From)
	if err != nil {
		return fmt.Errorf("reading the address from: %w", err)
	}
	port := cmp.Or(address.Port(), defaultMailPorts[address.Scheme])
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(address.Hostname(), port))
	if err != nil {
		return err
	}
	defer conn.Close()
	stopWatching := context.AfterFunc(ctx, func() { conn.Close() })
	defer stopWatching()

	server, err := startSMTP(conn, address)
	if err != nil {
		return err
	}
	if err := signInToSMTP(server, address, from, password); err != nil {
		return fmt.Errorf("signing in: %w", err)
	}
	if err := server.Mail(from.Address); err != nil {
		return fmt.Errorf("from %s: %w", from.Address, err)
	}
	needsAll := a.Event == apitypes.TestEvent
	if err := c.addRecipients(server, needsAll); err != nil {
		return err
	}
	data, err := server.Data()
	if err != nil {
		return err
	}
	if _, err := c.mailMessage(from, a).WriteTo(data); err != nil {
		return err
	}
	if err := data.Close(); err != nil {
		return err
	}
	_ = server.Quit() // it has the message
	return nil
}

// startSMTP uses TLS from the start for smtps://, and otherwise whenever the server offers it.
func startSMTP(conn net.Conn, address *url.URL) (*smtp.Client, error) {
	host := address.Hostname()
	config := &tls.Config{ServerName: host}
	if address.Scheme == "smtps" {
		return smtp.NewClient(tls.Client(conn, config), host)
	}
	server, err := smtp.NewClient(conn, host)
	if err != nil {
		return nil, err
	}
	if offered, _ := server.Extension("STARTTLS"); offered {
		if err := server.StartTLS(config); err != nil {
			return nil, err
		}
	}
	return server, nil
}

// signInToSMTP does nothing if there is no password. net/smtp sends one without TLS only to localhost.
func signInToSMTP(server *smtp.Client, address *url.URL, from *mail.Address, password string) error {
	passwordInURL, _ := address.User.Password()
	password = cmp.Or(password, passwordInURL)
	if password == "" {
		return nil
	}
	user := cmp.Or(address.User.Username(), from.Address)
	return server.Auth(smtp.PlainAuth("", user, password, address.Hostname()))
}

// addRecipients passes over an address that the server refuses for good, since one wrong address must not keep
// an alert from the others. With needsAll, as in a test of the channel, it fails for such an address.
func (c Channel) addRecipients(server *smtp.Client, needsAll bool) error {
	var lastRefusal error
	accepted := 0
	for _, to := range c.To {
		err := server.Rcpt(to.Address)
		if err == nil {
			accepted++
			continue
		}
		lastRefusal = fmt.Errorf("to %s: %w", to.Address, err)
		if needsAll || !isPermanentRefusal(err) {
			return lastRefusal
		}
	}
	if accepted == 0 {
		return lastRefusal
	}
	return nil
}

func isPermanentRefusal(err error) bool {
	reply, isReply := errors.AsType[*textproto.Error](err)
	return isReply && reply.Code/100 == 5
}

func (c Channel) mailMessage(from *mail.Address, a apitypes.Alert) *gomail.Msg {
	message := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	message.FromMailAddress(from)
	message.ToMailAddress(c.To...)
	message.Subject("[taierd] " + words.Line(a.Title))
	message.SetDateWithValue(a.At)
	// An alert that is sent again keeps its id, so that a mailbox can drop the copy.
	atDomain := from.Address[strings.LastIndex(from.Address, "@"):]
	message.SetMessageIDWithValue(a.Key + atDomain)
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetBodyString(gomail.TypeTextPlain, plainText(a)+"\n")
	return message
}

package alert

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/mail"
	"net/textproto"
	"net/url"
	"os"
	"slices"
	"strings"

	gomail "github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"taierd/internal/apitypes"
	"taierd/internal/words"
)

var defaultMailPorts = map[string]string{"smtp": "25", "smtps": "465"}

// partlySent is the error for a mail that some recipients have, while the server has put off others.
type partlySent struct {
	error
	reached []string
}

// mail sends an alert as an email, to the recipients that it has not reached before.
//
// go-mail writes the message, but its client does not send it. That client gives up on all recipients when the
// server refuses one, and it does not stop for its context once it has connected.
func (c Channel) mail(ctx context.Context, address *url.URL, password string, a apitypes.Alert, reached []string) error {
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

	machine, _ := os.Hostname()
	server, err := startSMTP(conn, address, helloName(machine, from))
	if err != nil {
		return err
	}
	defer func() { _ = server.Quit() }() // by then it has the message, or has refused it
	if err := signInToSMTP(server, address, from, password); err != nil {
		return fmt.Errorf("signing in: %w", err)
	}
	if err := server.Mail(envelopeAddress(from)); err != nil {
		return fmt.Errorf("from %s: %w", from.Address, err)
	}
	answers := c.addRecipients(server, reached)
	if a.Event == apitypes.TestEvent && answers.anyRefusal() != nil { // a test is to show a wrong address
		return answers.anyRefusal()
	}
	if answers.accepted != nil {
		if err := writeMail(server, c.mailMessage(from, a)); err != nil {
			return err
		}
	}
	return answers.result(reached)
}

func writeMail(server *smtp.Client, message *gomail.Msg) error {
	data, err := server.Data()
	if err != nil {
		return err
	}
	if _, err := message.WriteTo(data); err != nil {
		return err
	}
	return data.Close()
}

func envelopeAddress(address *mail.Address) string {
	return (&mail.Address{Address: address.Address}).String()
}

func domainOf(address *mail.Address) string {
	return address.Address[strings.LastIndex(address.Address, "@")+1:]
}

// helloName is the machine's name if that has a domain, and otherwise the sender's domain.
// Relays such as Google's hang up on localhost.
func helloName(machine string, from *mail.Address) string {
	if strings.Contains(machine, ".") && !strings.Contains(machine, "local") {
		return machine
	}
	return domainOf(from)
}

// startSMTP uses TLS from the start for smtps://, and otherwise whenever the server offers it.
func startSMTP(conn net.Conn, address *url.URL, ownName string) (*smtp.Client, error) {
	host := address.Hostname()
	config := &tls.Config{ServerName: host}
	if address.Scheme == "smtps" {
		conn = tls.Client(conn, config)
	}
	server, err := smtp.NewClient(conn, host)
	if err != nil {
		return nil, err
	}
	if err := server.Hello(ownName); err != nil {
		return nil, err
	}
	if offered, _ := server.Extension("STARTTLS"); offered && address.Scheme == "smtp" {
		return server, server.StartTLS(config)
	}
	return server, nil
}

// signInToSMTP does nothing if there is no password. Without TLS, one is sent only to localhost.
func signInToSMTP(server *smtp.Client, address *url.URL, from *mail.Address, password string) error {
	passwordInURL, _ := address.User.Password()
	password = cmp.Or(password, passwordInURL)
	if password == "" {
		return nil
	}
	user := cmp.Or(address.User.Username(), from.Address)
	_, offered := server.Extension("AUTH")
	mechanisms := strings.Fields(strings.ToUpper(offered))
	const allowUnencrypted = false
	switch {
	case slices.Contains(mechanisms, "PLAIN") || offered == "":
		return server.Auth(smtp.PlainAuth("", user, password, address.Hostname(), allowUnencrypted))
	case slices.Contains(mechanisms, "LOGIN"):
		return server.Auth(smtp.LoginAuth(user, password, address.Hostname(), allowUnencrypted))
	case slices.Contains(mechanisms, "CRAM-MD5"):
		return server.Auth(smtp.CRAMMD5Auth(user, password))
	}
	return fmt.Errorf("the server offers %s, and taierd needs PLAIN, LOGIN or CRAM-MD5", offered)
}

// recipientAnswers is what a server has said of each address. One that it refuses keeps the alert from no other.
type recipientAnswers struct {
	accepted        []string
	refused, putOff error // of one address, for good and for now
}

func (c Channel) addRecipients(server *smtp.Client, reached []string) (answers recipientAnswers) {
	for _, to := range c.To {
		if slices.Contains(reached, to.Address) {
			continue
		}
		switch err := server.Rcpt(envelopeAddress(to)); {
		case err == nil:
			answers.accepted = append(answers.accepted, to.Address)
		case isPermanentRefusal(err):
			answers.refused = fmt.Errorf("to %s: %w", to.Address, err)
		default:
			answers.putOff = fmt.Errorf("to %s: %w", to.Address, err)
		}
	}
	return answers
}

func (a recipientAnswers) anyRefusal() error { return cmp.Or(a.putOff, a.refused) }

// result is that of the mail, once those who were accepted have it.
func (a recipientAnswers) result(reachedBefore []string) error {
	reached := slices.Concat(reachedBefore, a.accepted)
	switch {
	case len(reached) == 0:
		return a.anyRefusal()
	case a.putOff != nil:
		return partlySent{error: a.putOff, reached: reached}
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
	message.SetMessageIDWithValue(a.Key + "@" + domainOf(from))
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetBodyString(gomail.TypeTextPlain, plainText(a, usualTextBytes)+"\n")
	return message
}

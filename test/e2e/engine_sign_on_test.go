//go:build engines

package e2e_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"taierd/internal/testkit/certtest"
	"taierd/internal/testkit/chrometest"
	"taierd/internal/testkit/oidctest"
	"taierd/internal/testkit/pgtest"
)

const nginxSettings = `daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  upstream nodes { %s }
  server {
    listen %s ssl;
    ssl_certificate %[3]s; ssl_certificate_key %[3]s;
    location / { proxy_pass http://nodes; proxy_set_header Host $http_host; }
  }
}`

// startProxy has nginx end TLS, and give each request to the next of some nodes.
func startProxy(t *testing.T, address, certificate string, nodes []*member) {
	var upstreams string
	for _, m := range nodes {
		upstreams += "server " + strings.TrimPrefix(m.url(), "http://") + "; "
	}
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, nginxSettings, upstreams, address, certificate), 0o600))
	nginx := exec.Command("../../.tools/nginx/nginx", "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	nginx.Stderr = t.Output()
	check(t, nginx.Start())
	t.Cleanup(func() {
		_ = nginx.Process.Kill()
		_ = nginx.Wait()
	})
	pgtest.Eventually(t, func() error {
		connection, err := net.Dial("tcp", address)
		if err == nil {
			connection.Close()
		}
		return err
	})
}

// company is two nodes behind a proxy, with a provider of single sign-on.
type company struct {
	*fleet
	admin       *member
	provider    *oidctest.Provider
	site        string
	certificate string
}

const usualRules = `[{group: platform, role: admin}, {group: finance-eng, role: operator, team: fin},
    {email: "*@Example.com", role: viewer, team: web}]`

func newCompany(t *testing.T) *company {
	f, first, _ := pair(t)
	// The port stays taken on this address only, so no other test is given it.
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { taken.Close() })
	address := fmt.Sprint("127.0.0.3:", taken.Addr().(*net.TCPAddr).Port)

	c := &company{fleet: f, admin: first, site: "https://" + address, certificate: certtest.SelfSigned(t, "127.0.0.3")}
	c.provider = oidctest.Start(t, c.site+"/api/v1/sign-on/callback", map[string]oidctest.Person{
		"ana": {Email: "Ana@example.com", EmailVerified: true, Groups: []string{"finance-eng", "chess"}},
		"bo":  {Email: "bo@example.com", EmailVerified: true},
		"eve": {Email: "ana@example.com", Username: "eve", Groups: []string{"<b>guests</b>"}},
	})
	first.write("oidc.secret", oidctest.ClientSecret+"\n")
	c.writeSettings(usualRules, "12h")
	f.serve("--config", "taierd.yaml")
	startProxy(t, address, c.certificate, f.members)

	first.apply(fmt.Sprintf(`teams:
  - {name: fin, owns: ["fin.*"], run_as: [%[1]q], queues: [default]}
  - {name: web, owns: ["web.*"], run_as: [%[1]q], queues: [default]}
tasks:
  - {name: fin.load, shell: echo the ledger}
  - {name: web.load, shell: echo the clicks}`, ownUser(t)))
	return c
}

func (c *company) writeSettings(rules, session string) {
	c.admin.write("taierd.yaml", fmt.Sprintf(`public_url: %s
secrets: {OIDC_SECRET: {file: oidc.secret}}
sign_on:
  issuer: %s
  ca: %s
  client_id: %s
  client_secret: OIDC_SECRET
  session: %s
  rules: %s
`, c.site, c.provider.Issuer, c.provider.CA, oidctest.ClientID, session, rules))
}

func (c *company) signOn(login, page string) *chrometest.Browser {
	b := chrometest.Start(c.t, c.site)
	b.Visit(page)
	b.Click("#sign-on", "single sign-on")
	oidctest.LogIn(b, login)
	return b
}

func TestEngineSignOnInTheConsole(t *testing.T) {
	c := newCompany(t)
	job := c.admin.runTask("fin.load")

	ana := c.signOn("ana", "/tasks/fin.load")
	ana.Sees("#top", "ana@example.com (operator of fin, viewer of web)")
	ana.Sees("main", "echo the ledger")
	ana.Click("button", "Freeze")
	ana.Click("dialog button", "Freeze")
	c.Await("sign-on|console; freeze|fin.load", `SELECT action, target FROM report.audit WHERE actor = 'ana@example.com' ORDER BY id`)

	ana.Visit("/tasks/web.load")
	ana.Sees("main", "echo the clicks")
	ana.Await("0", `document.querySelectorAll('.heading button').length`)
	ana.Visit("/tasks/fin.load")
	ana.Sees("main", "echo the ledger")

	bo := c.signOn("bo", "/jobs/"+job)
	bo.Sees("main", "This task is team fin's")
	bo.Sees("main", "succeeded")
	if page := bo.Eval("document.body.innerText"); strings.Contains(page, "ledger") || strings.Contains(page, "Rerun") {
		t.Errorf("another team's job shows:\n%s", page)
	}
	bo.Shoot("another-teams-job")

	eve := c.signOn("eve", "/")
	eve.Sees("[role=alert]", "no rule of sign_on lets sso:eve:")
	eve.Sees("[role=alert]", "has no verified email, and the groups <b>guests</b>")
	eve.Visit("/api/v1/sign-on/callback?state=someone-elses&code=stolen")
	eve.Sees("[role=alert]", "this browser has not begun that sign-on")
	c.admin.prints(`^ana@example.com +1 .*finance-eng,chess\nbo@example.com +1 .*-\n\z`, "session", "list")

	c.writeSettings(`[{group: chess, role: viewer, team: web}]`, "12h")
	c.admin.run("reload")
	ana.Sees("main", "This task is team fin's")
	bo.Sees("#sign-in", "Your sign-in has ended")
	bo.Shoot("sign-on")

	c.admin.prints("ended 1 session of", "session", "end", "ANA@example.com")
	ana.Click("#sign-on", "single sign-on") // the provider still knows her
	ana.Sees("#top", "ana@example.com (viewer of web)")
	ana.Click("#top button", "Sign out")
	ana.Sees("#sign-in", "Sign in to taierd")
	c.Await("0", `SELECT count(*) FROM schedule_person_session`)

	c.writeSettings(usualRules, "1h")
	c.admin.run("reload")
	ana.Click("#sign-on", "single sign-on")
	ana.Sees("#top", "operator of fin")
	c.Expect("60", `SELECT round(extract(epoch FROM expires_at - created_at) / 60) FROM schedule_person_session`)
	c.Exec(`UPDATE schedule_person_session SET expires_at = clock_timestamp()`)
	ana.Sees("#sign-in", "Your sign-in has ended")
}

// login runs the command, and completes it in a browser.
func (c *company) login(t *testing.T, laptop *node, person string) (printed string, _ error) {
	command := laptop.command("login")
	pipe, err := command.StderrPipe()
	check(t, err)
	command.Stdout = command.Stderr
	check(t, command.Start())
	t.Cleanup(func() { _ = command.Process.Kill() })
	output := bufio.NewReader(pipe)
	prompt, _ := output.ReadString('\n')
	asked := regexp.MustCompile(`Open (\S+) in any browser, and confirm the code (\S+)`).FindStringSubmatch(prompt)
	if asked == nil {
		t.Fatalf("login printed %q", prompt)
	}

	b := chrometest.Start(t, c.site)
	b.Visit(asked[1])
	b.Sees("code", asked[2])
	b.Click("button", "Continue")
	oidctest.LogIn(b, person)
	printed, _ = output.ReadString(0)
	return printed, command.Wait()
}

func TestEngineSignOnAtTheCommandLine(t *testing.T) {
	c := newCompany(t)
	laptop := embedded(t)
	laptop.env = append(laptop.env, "TAIERD_SERVER="+c.site, "TAIERD_SERVER_CA="+c.certificate)
	laptop.refuses("run `taierd login`", "status")
	if printed, err := c.login(t, laptop, "eve"); err == nil || !strings.Contains(printed, "no rule of sign_on lets sso:eve:") {
		t.Errorf("one whom no rule fits: %v, %s", err, printed)
	}
	for _, person := range []string{"bo", "ana"} {
		if printed, err := c.login(t, laptop, person); err != nil || !strings.Contains(printed, "Signed on as "+person+"@example.com until") {
			t.Fatalf("%v: %s", err, printed)
		}
	}
	c.Expect("ana@example.com", `SELECT actor FROM schedule_person_session`)
	if mode := shell(t, laptop.home, "stat -c %a .config/taierd/sessions/*"); strings.TrimSpace(mode) != "600" {
		t.Errorf("the session's file has the mode %s", mode)
	}
	laptop.run("run", "fin.load", "--wait")
	laptop.prints("the ledger", "logs", "fin.load@today")
	laptop.refuses("this needs the role operator for web.load, and ana@example.com is only operator of team fin", "run", "web.load")
	c.Expect("sign-on|command line; run|fin.load", `SELECT action, target FROM report.audit WHERE actor LIKE 'ana@%' ORDER BY id`)

	c.provider.Stop()
	c.admin.run("reload") // so that the nodes remember nothing of it
	laptop.refuses("single sign-on is not working, though tokens are", "login")
	laptop.run("status")
	laptop.run("status", "--token", c.admin.newToken("script", "viewer"))
	b := chrometest.Start(t, c.site)
	b.Visit("/")
	b.Click("#sign-on", "single sign-on")
	b.Sees("[role=alert]", "single sign-on is not working")
	b.Click("a", "Back to the console")
	b.Sees("#sign-on", "single sign-on")
	b.Type(c.admin.newToken("vic", "viewer") + "\r")
	b.Sees("#top", "vic")

	c.Exec(`UPDATE schedule_person_session SET expires_at = clock_timestamp()`)
	laptop.refuses("the session has expired", "status")
	c.Exec(`UPDATE schedule_person_session SET expires_at = clock_timestamp() + interval '1 hour'`)
	laptop.run("logout")
	c.Expect("0", `SELECT count(*) FROM schedule_person_session`)
	laptop.refuses("run `taierd login`", "status")
	if log := c.admin.log(); strings.Contains(log, oidctest.ClientSecret) {
		t.Errorf("the client's secret is in the log:\n%s", log)
	}
}

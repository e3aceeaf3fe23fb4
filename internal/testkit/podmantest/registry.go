package podmantest

import (
	"fmt"
	"net/http"
	"os/exec"
	"syscall"

	"golang.org/x/crypto/bcrypt"

	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/zktest"
)

// Registry is a real one, which an Engine trusts without TLS.
type Registry struct {
	Address        string
	engine         *Engine
	user, password string
}

// registryConfig takes the engine's folder and the address.
const registryConfig = `version: 0.1
storage: {filesystem: {rootdirectory: %[1]s/registry}}
http: {addr: "%[2]s"}
auth: {htpasswd: {realm: test, path: %[1]s/htpasswd}}
`

// StartRegistry runs one that demands a password, until the test ends. program is docker-registry.
func (e *Engine) StartRegistry(program, user, password string) *Registry {
	r := &Registry{Address: zktest.Host + ":" + zktest.Port(), engine: e, user: user, password: password}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	pgtest.Check(e.t, err)
	e.write("htpasswd", user+":"+string(hash)+"\n")
	e.write("registry.yaml", fmt.Sprintf(registryConfig, e.dir, r.Address))
	e.write("registries.conf", fmt.Sprintf("[[registry]]\nlocation = %q\ninsecure = true\n", r.Address))
	e.KillService() // it has read that file
	e.StartService()

	server := exec.Command(program, "serve", e.dir+"/registry.yaml")
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	pgtest.Check(e.t, server.Start())
	e.t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	pgtest.Eventually(e.t, func() error {
		answer, err := http.Get("http://" + r.Address + "/v2/")
		if err != nil {
			return err
		}
		return answer.Body.Close()
	})
	return r
}

// Push copies an image of the engine to the registry, under a name such as app:1.
func (r *Registry) Push(image, name string) {
	r.engine.Run("push", "--quiet", "--creds", r.user+":"+r.password, image, r.Address+"/"+name)
}

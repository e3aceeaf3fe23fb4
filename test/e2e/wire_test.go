package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"taierd/internal/testkit/zktest"
)

// wire is one node's way to one server, through toxiproxy.
type wire struct {
	t               testing.TB
	address, server string
	proxy           *toxiproxy.Proxy
}

func newWire(t testing.TB, server string) *wire {
	w := &wire{t: t, address: zktest.Host + ":" + zktest.Port(), server: server}
	w.mend()
	t.Cleanup(w.cut)
	return w
}

// cut closes every connection, and refuses new ones.
func (w *wire) cut() {
	if w.proxy != nil {
		w.proxy.Stop()
	}
}

// mute loses all that is sent, and tells neither side.
func (w *wire) mute() {
	for _, stream := range []string{"upstream", "downstream"} {
		toxic := fmt.Sprintf(`{"type": "timeout", "stream": %q, "attributes": {"timeout": 0}}`, stream)
		_, err := w.proxy.Toxics.AddToxicJson(strings.NewReader(toxic))
		check(w.t, err)
	}
}

// slow passes so many kilobytes a second toward the server.
func (w *wire) slow(rate int) {
	toxic := fmt.Sprintf(`{"type": "bandwidth", "stream": "upstream", "attributes": {"rate": %d}}`, rate)
	_, err := w.proxy.Toxics.AddToxicJson(strings.NewReader(toxic))
	check(w.t, err)
}

func (w *wire) mend() { w.divert(w.server) }

func (w *wire) divert(to string) {
	w.cut()
	w.proxy = toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "wire", w.address, to)
	check(w.t, w.proxy.Start())
}

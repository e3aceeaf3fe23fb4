package kubetest

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"taierd/internal/testkit/certtest"
	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/podmantest"
	"taierd/internal/testkit/zktest"
)

// kubelet stands in for that of the cluster's one node. It pulls no image, keeps no limit and rotates no log.
type kubelet struct {
	*Cluster
	// engine runs the containers. Without one, each pod only claims to run, and writes nothing.
	engine *podmantest.Engine

	mu   sync.Mutex
	pods map[string]*podRun // by name
}

// AddNode gives the cluster a node, whose pods run on an engine that may be nil.
func (c *Cluster) AddNode(engine *podmantest.Engine) {
	k := &kubelet{Cluster: c, engine: engine, pods: map[string]*podRun{}}
	port := k.serveLogs()
	node := fmt.Sprintf(`{"metadata": {"name": "node"}, "status": {
		"allocatable": {"cpu": "64", "memory": "64Gi", "pods": "2000"}, "conditions": [{"type": "Ready", "status": "True"}],
		"addresses": [{"type": "InternalIP", "address": %q}], "daemonEndpoints": {"kubeletEndpoint": {"Port": %s}}}}`, zktest.Host, port)
	_, err := c.Call(http.MethodPost, "/api/v1/nodes", node)
	pgtest.Check(c.t, err)
	_, err = c.Call(http.MethodPatch, "/api/v1/nodes/node", `{"spec": {"taints": null}}`)
	pgtest.Check(c.t, err)

	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { k.watchPods(ctx, &running) })
	c.t.Cleanup(func() {
		stop()
		running.Wait()
	})
}

func (k *kubelet) watchPods(ctx context.Context, running *sync.WaitGroup) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, k.URL+"/api/v1/pods?watch=true&fieldSelector=spec.nodeName=node", nil)
	request.Header.Set("Authorization", "Bearer "+adminToken)
	answer, err := k.Transport.RoundTrip(request)
	if err != nil {
		k.t.Errorf("watching the pods: %v", err)
		return
	}
	defer answer.Body.Close()
	for events := json.NewDecoder(answer.Body); ; {
		var event struct{ Object pod }
		if events.Decode(&event) != nil {
			return
		}
		seen := event.Object
		k.mu.Lock()
		run := k.pods[seen.Metadata.Name]
		if run == nil {
			run = newPodRun(ctx, k, seen)
			k.pods[seen.Metadata.Name] = run
			running.Go(run.run)
		}
		k.mu.Unlock()
		if !seen.Metadata.DeletionTimestamp.IsZero() {
			run.stop()
		}
	}
}

// serveLogs answers the API server, which passes each request for a log on to the pod's node.
func (k *kubelet) serveLogs() (port string) {
	routes := http.NewServeMux()
	routes.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		k.mu.Lock()
		run := k.pods[r.PathValue("pod")]
		k.mu.Unlock()
		since, _ := time.Parse(time.RFC3339, r.FormValue("sinceTime"))
		run.logs[r.PathValue("container")].serve(r.Context(), w, since, r.FormValue("follow") == "true")
	})
	file := certtest.SelfSigned(k.t, zktest.Host)
	certificate, err := tls.LoadX509KeyPair(file, file)
	pgtest.Check(k.t, err)
	port = zktest.Port()
	listener, err := tls.Listen("tcp", net.JoinHostPort(zktest.Host, port), &tls.Config{Certificates: []tls.Certificate{certificate}})
	pgtest.Check(k.t, err)
	server := &http.Server{Handler: routes}
	go func() { _ = server.Serve(listener) }()
	k.t.Cleanup(func() { server.Close() })
	return port
}

package container

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"

	"taierd/internal/body"
	"taierd/internal/connection"
)

// image is the name of one, with a tag or a digest. Without either, an engine would pull every tag.
type image string

func imageOf(typed string) image {
	if strings.ContainsAny(path.Base(typed), ":@") {
		return image(typed)
	}
	return image(typed + ":latest")
}

// dockerHub is what a connection calls the registry of a name that has none.
const dockerHub = "docker.io"

func (i image) registry() string {
	first, _, hasMore := strings.Cut(string(i), "/")
	if hasMore && (strings.ContainsAny(first, ".:") || first == "localhost") {
		return first
	}
	return dockerHub
}

// provideImage pulls the image of some work, if its connection's policy says so.
func (e *engine) provideImage(ctx context.Context, work *body.Work) error {
	name := imageOf(work.Body.Image)
	policy := work.Connection.Containers.Pull
	local, err := call[struct{ RepoDigests []string }](ctx, e, request{method: http.MethodGet, path: "/images/" + string(name) + "/json"})
	isMissing := isNotFound(err)
	if err != nil && !isMissing {
		return err
	}
	// A node's copy of latest may be last month's code. An image that was built here has nowhere to be pulled from.
	isFromRegistry := len(local.RepoDigests) > 0 && !strings.HasPrefix(local.RepoDigests[0], "localhost/")
	mayBeOutdated := policy == "" && isFromRegistry && strings.HasSuffix(string(name), ":latest")
	switch {
	case isMissing && policy == connection.PullNever:
		return fmt.Errorf("the image %s is not on this node, and its connection has pull: never", name)
	case !isMissing && !mayBeOutdated && policy != connection.PullAlways:
		return nil
	}
	work.Explain("pulling the image " + string(name))
	defer work.Explain("")
	if err := e.pull(ctx, name, work.Connection); err != nil {
		return fmt.Errorf("the image %s could not be pulled: %w", name, err)
	}
	return nil
}

func (e *engine) pull(ctx context.Context, name image, on connection.Settings) error {
	header := http.Header{}
	if registry := on.Containers.Registry; registry == name.registry() {
		account, err := json.Marshal(map[string]string{
			"serveraddress": registry, "username": on.Containers.RegistryUser, "password": on.Credential,
		})
		if err != nil {
			return err
		}
		header.Set("X-Registry-Auth", base64.URLEncoding.EncodeToString(account))
	}
	query := url.Values{"fromImage": {string(name)}}
	answer, err := e.open(ctx, request{method: http.MethodPost, path: "/images/create", query: query, header: header})
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	// The status comes before the work, so a failure is in the stream of progress.
	progress := json.NewDecoder(answer.Body)
	for {
		var step struct{ Error string }
		err := progress.Decode(&step)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return e.notReached(err)
		case step.Error != "":
			return errors.New(step.Error)
		}
	}
}

package kubernetes

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"taierd/internal/body"
	"taierd/internal/body/entrypoint"
	"taierd/internal/task"
)

// A pod gets its variables, its script and its files from Secrets. So none of those shows in its Job,
// and the cluster needs no way back to this node.

// maxSecretBytes is a little below what a Secret holds.
const maxSecretBytes = 1_000_000

const (
	scriptKey = "task.script" // no variable has such a name
	partKey   = "part"
)

type secret struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metadata          `json:"metadata"`
	Immutable  bool              `json:"immutable"`
	Data       map[string][]byte `json:"data"`
}

type metadata struct {
	Name            string            `json:"name"`
	Labels          map[string]string `json:"labels,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
	OwnerReferences []ownerReference  `json:"ownerReferences,omitempty"`
}

type ownerReference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
}

func newSecret(name string, data map[string][]byte) secret {
	return secret{APIVersion: "v1", Kind: "Secret", Metadata: metadata{Name: name}, Immutable: true, Data: data}
}

func partName(name string, index int) string { return fmt.Sprintf("%s-files-%02d", name, index) }

// secretsOf returns the Secret with the variables and the script of some work, and then those with the parts of its files.
func secretsOf(work *body.Work, name string) ([]secret, error) {
	data := map[string][]byte{scriptKey: []byte(entrypoint.Script(work))}
	size := len(data[scriptKey])
	for variable, value := range work.Env {
		data[variable] = []byte(value)
		size += len(value)
	}
	if size > maxSecretBytes {
		return nil, errors.New("its script and variables are larger than 1 MB together, which is the limit on Kubernetes")
	}
	secrets := []secret{newSecret(name, data)}
	if work.Files == nil {
		return secrets, nil
	}
	archive, err := packFiles(work)
	if err != nil {
		return nil, fmt.Errorf("packing its files: %w", err)
	}
	for part := range slices.Chunk(archive, maxSecretBytes) {
		secrets = append(secrets, newSecret(partName(name, len(secrets)-1), map[string][]byte{partKey: part}))
	}
	return secrets, nil
}

// packFiles gives each attempt the same bytes, since one may make the parts that another has left out.
func packFiles(work *body.Work) ([]byte, error) {
	modified := time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	err := errors.Join(work.Files.AddTo(archive, ".", modified), archive.Close(), compressor.Close())
	return packed.Bytes(), err
}

// literal keeps Kubernetes from expanding anything in a word of a command.
func literal(word string) string { return strings.ReplaceAll(word, "$", "$$") }

// Argument writes a word of a container's command. Kubernetes itself fills in its variables, so that no secret shows in the pod.
func Argument(work *body.Work, word string) string {
	references := map[string]string{}
	for name := range work.Variables {
		references[name] = "\x00(" + name + ")" // no body holds a NUL
	}
	marked := task.Variables(references).Fill(word, func(reference string) string { return reference })
	return strings.ReplaceAll(literal(marked), "\x00", "$")
}

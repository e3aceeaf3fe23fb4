package client

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"

	"taierd/internal/apitypes"
	"taierd/internal/task"
)

// MissingFiles returns those among some hashes whose content the server lacks, in their order.
func (c *Client) MissingFiles(ctx context.Context, hashes []task.FileHash) (missing []task.FileHash, _ error) {
	for some := range slices.Chunk(hashes, apitypes.MaxFileHashes) {
		answer, err := post[apitypes.FileHashes](ctx, c, "/files/missing", apitypes.FileHashes{Hashes: some})
		if err != nil {
			return nil, err
		}
		missing = append(missing, answer.Hashes...)
	}
	return missing, nil
}

// Upload stores some content, for an apply to name.
func (c *Client) Upload(ctx context.Context, contents map[task.FileHash][]byte) error {
	const mostOverhead = 1 << 10 // of an entry, and of the archive's end
	size := mostOverhead
	for _, content := range contents {
		size += len(content) + mostOverhead
	}
	archive := bytes.NewBuffer(make([]byte, 0, size))
	entries := tar.NewWriter(archive)
	for hash, content := range contents {
		if err := entries.WriteHeader(&tar.Header{Name: string(hash), Size: int64(len(content))}); err != nil {
			return err
		}
		if _, err := entries.Write(content); err != nil {
			return err
		}
	}
	if err := entries.Close(); err != nil {
		return err
	}
	_, _, err := c.read(ctx, request{method: http.MethodPost, path: "/files", body: archive.Bytes(), bodyType: "application/x-tar"})
	return err
}

// File returns some stored content.
func (c *Client) File(ctx context.Context, hash task.FileHash) ([]byte, error) {
	content, _, err := c.read(ctx, request{method: http.MethodGet, path: "/files/" + string(hash)})
	if err == nil && task.HashOf(content) != hash {
		return nil, fmt.Errorf("the server's answer for the file %s has another hash", hash)
	}
	return content, err
}

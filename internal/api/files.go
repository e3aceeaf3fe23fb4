package api

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/store"
	"taierd/internal/task"
)

type uploadInput struct {
	RawBody []byte `contentType:"application/x-tar"`
}

type fileInput struct {
	Hash task.FileHash `path:"hash"`
}

type fileAnswer struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

func (r router) addFileRoutes() {
	missing := operation("missing-files", "POST /files/missing", access.Read, "Which of some files the server lacks")
	plainRoute(r, missing, func(ctx context.Context, in *body[apitypes.FileHashes]) (apitypes.FileHashes, error) {
		hashes, err := r.reader(ctx).MissingFiles(ctx, in.Body.Hashes)
		return apitypes.FileHashes{Hashes: hashes}, err
	})

	upload := operation("upload-files", "POST /files", access.Apply, "Store the files of a tar archive by their hashes, for an apply")
	upload.MaxBodyBytes = apitypes.MaxUploadBytes
	upload.BodyReadTimeout = 5 * time.Minute
	plainRoute(r, upload, func(ctx context.Context, in *uploadInput) (apitypes.FileHashes, error) {
		contents, err := readArchive(in.RawBody)
		if err != nil {
			return apitypes.FileHashes{}, problem(http.StatusBadRequest, "the body is not a tar archive of plain files: "+err.Error())
		}
		return r.Ops.Upload(ctx, callerOf(ctx), contents)
	})

	const binary = "application/octet-stream"
	read := operation("get-file", "GET /files/{hash}", access.Apply, "A stored file, or a list of files")
	read.Responses = map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{binary: {}}}}
	huma.Register(r.api, read, func(ctx context.Context, in *fileInput) (*fileAnswer, error) {
		content, err := r.reader(ctx).File(ctx, in.Hash)
		if err != nil {
			return nil, r.problemOf(err)
		}
		return &fileAnswer{ContentType: binary, Body: content}, nil
	})
}

// readArchive ignores the names in it.
func readArchive(archive []byte) (store.Contents, error) {
	contents := store.Contents{}
	entries := tar.NewReader(bytes.NewReader(archive))
	room := int64(len(archive)) // a sparse file may claim any size
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return contents, nil
		}
		if err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeDir {
			continue
		}
		if room -= header.Size; header.Typeflag != tar.TypeReg || room < 0 {
			return nil, errors.New("it holds a link, or some other special file")
		}
		content := make([]byte, header.Size)
		if _, err := io.ReadFull(entries, content); err != nil {
			return nil, err
		}
		contents[task.HashOf(content)] = content
	}
}

package sensor

import (
	"context"
	"fmt"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"taierd/internal/body"
	"taierd/internal/connection"
	"taierd/internal/task"
	"taierd/internal/wait"
)

// checkObjects lists the keys that start as the pattern does, page by page, until one fits.
func (p *pass) checkObjects(ctx context.Context, wanted *task.S3Object) (none wait.Check, _ error) {
	settings, err := p.Bodies.Connection(wanted.Connection)
	if err != nil {
		return none, err
	}
	if settings.Engine != task.S3 {
		return none, fmt.Errorf("connection %s leads to %s, not to S3", wanted.Connection, settings.Engine)
	}
	address, err := settings.S3Address()
	if err != nil {
		return none, err
	}
	bucket, glob, err := wanted.In(address.Bucket)
	if err != nil {
		return none, err
	}
	client, err := newClient(settings, address)
	if err != nil {
		return none, err
	}

	prefix, _ := glob.Literal()
	spansFolders := strings.Count(string(glob), "/") > strings.Count(prefix, "/")
	for object := range client.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: spansFolders}) {
		if object.Err != nil {
			return none, fmt.Errorf("listing bucket %s: %w", bucket, body.WithoutURL(object.Err))
		}
		fits, err := glob.Match(object.Key)
		if err != nil {
			return none, err
		}
		if fits && !strings.HasSuffix(object.Key, "/") { // such a key only stands for a folder
			return wait.Check{Outcome: wait.Holds, Found: object.Key, Fingerprint: object.ETag}, nil
		}
	}
	// A listing that is cut off just ends.
	return wait.Check{Outcome: wait.NotYet, Found: "no object"}, ctx.Err()
}

// newClient signs with the connection's own keys, or with none. It takes none from the node's environment.
func newClient(settings connection.Settings, address connection.S3Address) (*minio.Client, error) {
	return minio.New(address.Host, &minio.Options{
		Creds:      credentials.NewStaticV4(settings.AccessKey, settings.Credential, ""),
		Secure:     address.Secure,
		Region:     settings.Region,
		Transport:  body.Transport,
		MaxRetries: 1, // the next check is the retry
	})
}

//go:build engines

package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/errgroup"

	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/zktest"
)

const (
	s3AccessKey = "key-of-the-tests"
	s3SecretKey = "secret/of+the-tests"
	s3WrongKey  = "not-what-the-server-knows"
)

// seaweedFS starts an S3 server with an empty bucket named landing. It returns its URL, and a way to add objects.
func seaweedFS(t *testing.T) (url string, put func(keys ...string)) {
	program, err := filepath.Abs("../../.tools/seaweedfs/bin/weed")
	check(t, err)
	if _, err := os.Stat(program); err != nil {
		t.Fatal("there is no SeaweedFS; run make test-engines")
	}
	dir, port := t.TempDir(), zktest.Port()
	users := fmt.Sprintf(`{"identities": [{"name": "etl", "credentials": [{"accessKey": %q, "secretKey": %q}],
		"actions": ["Admin", "Read", "List", "Write"]}]}`, s3AccessKey, s3SecretKey)
	check(t, os.WriteFile(dir+"/users.json", []byte(users), 0o600))
	// Whatever TMPDIR says, it puts sockets in /tmp and names them by port alone, so two runs of the tests would share them.
	// So its folder is mounted there, for it alone. The program is opened first, since that may hide it too.
	const withOwnTmp = `exec 3< "$0"; mount --bind . /tmp; cd /tmp; exec /proc/self/fd/3 "$@"`
	serve := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-ec", withOwnTmp, program,
		"server", "-dir=.", "-ip="+zktest.Host, "-ip.bind="+zktest.Host,
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=16", "-volume.minFreeSpace=0",
		"-s3", "-s3.config=users.json", "-s3.port="+port, "-s3.port.iceberg=0")
	for _, flag := range []string{
		"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc",
	} {
		serve.Args = append(serve.Args, "-"+flag+"="+zktest.Port())
	}
	serve.Dir, serve.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=/tmp", "TMPDIR=/tmp"}
	background(t, serve)

	address := zktest.Host + ":" + port
	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(s3AccessKey, s3SecretKey, ""), MaxRetries: 1})
	check(t, err)
	pgtest.Eventually(t, func() error { return client.MakeBucket(t.Context(), "landing", minio.MakeBucketOptions{}) })
	return "http://" + address, func(keys ...string) {
		t.Helper()
		var uploads errgroup.Group
		uploads.SetLimit(8)
		for _, key := range keys {
			uploads.Go(func() error {
				options := minio.PutObjectOptions{DisableContentSha256: true}
				_, err := client.PutObject(t.Context(), "landing", key, strings.NewReader(""), 0, options)
				return err
			})
		}
		check(t, uploads.Wait())
	}
}

func TestEngineS3(t *testing.T) {
	t.Parallel()
	url, put := seaweedFS(t)
	keys := []string{"flat/folder.csv/", "flat/folder.csv/part.csv", "days/eu/deeper/orders.csv", "odd/another.csv"}
	for i := range 2100 { // a page has 1,000
		keys = append(keys, fmt.Sprintf("many/part-%04d.tmp", i))
	}
	put(keys...)

	n := newNode(t, server)
	n.env = append(n.env, "KEY="+s3AccessKey, "SECRET="+s3SecretKey, "WRONG="+s3WrongKey)
	n.env = append(n.env, "AWS_ACCESS_KEY_ID="+s3AccessKey, "AWS_SECRET_ACCESS_KEY="+s3SecretKey) // no connection may take these
	n.write("taierd.yaml", fmt.Sprintf(`
secrets: {KEY: {env: KEY}, SECRET: {env: SECRET}, WRONG: {env: WRONG}}
connections:
  bucket: {s3: "%s/landing", region: us-east-1, access_key_secret: KEY, secret_key_secret: SECRET}
  server: {s3: "%[1]s", access_key_secret: KEY, secret_key_secret: SECRET}
  wrong_key: {s3: "%[1]s/landing", access_key_secret: WRONG, secret_key_secret: SECRET}
  wrong_secret: {s3: "%[1]s/landing", region: us-east-1, access_key_secret: KEY, secret_key_secret: WRONG}
  anonymous: {s3: "%[1]s/landing"}
  closed: {s3: "http://%s/landing", access_key_secret: KEY, secret_key_secret: SECRET}`, url, newAddress()))
	n.serve("--config", "taierd.yaml")
	n.runBelowStart(`defaults: {depends: start, params: {day: "$[yyyyMMdd]"}}
tasks:
  - {name: last_page, wait: {s3: {connection: bucket, key: "many/part-*.csv"}, every: 1s}}
  - {name: last_page_of_all, wait: {s3: {connection: bucket, key: "*/part-*.csv"}, every: 1s}}
  - {name: folders, wait: {s3: {connection: bucket, key: "days/*/orders.csv"}, every: 1s}}
  - {name: no_folder, wait: {s3: {connection: bucket, key: "flat/*"}, every: 1s}}
  - {name: bucket_in_key, wait: {s3: {connection: server, key: "landing/${day}/_SUCCESS"}, every: 1s}}
  - {name: whole_url, wait: {s3: {connection: server, key: "s3://landing/${day}/*"}, every: 1s}}
  - {name: signs, vars: {NAME: {}}, wait: {s3: {connection: bucket, key: "odd/${NAME}.csv"}, every: 1s}}

  - {name: wrong_key, wait: {s3: {connection: wrong_key, key: "many/*"}}}
  - {name: wrong_secret, wait: {s3: {connection: wrong_secret, key: "many/*"}}}
  - {name: anonymous, wait: {s3: {connection: anonymous, key: "many/*"}}}
  - {name: closed, wait: {s3: {connection: closed, key: "many/*"}}}
  - {name: no_such_bucket, wait: {s3: {connection: server, key: "landng/many/*"}}}
  - {name: no_such_bucket_in_region, wait: {s3: {connection: bucket, key: "s3://landng/many/*"}}}
  - {name: no_bucket_named, wait: {s3: {connection: server, key: "*.csv"}}}`, "--var", "NAME=a* +%&中")

	waiting := []string{"last_page", "last_page_of_all", "folders", "no_folder", "bucket_in_key", "whole_url", "signs"}
	for _, task := range waiting {
		n.awaitJob(task, "waiting: waiting for object .*; the last check found no object$")
	}
	for task, cause := range map[string]string{
		"wrong_key":                "listing bucket landing: .*(?i:access key)",
		"wrong_secret":             "listing bucket landing: .*signature",
		"anonymous":                "listing bucket landing: Access Denied",
		"closed":                   "listing bucket landing: .*connection refused",
		"no_such_bucket":           "listing bucket landng: .*does not exist",
		"no_such_bucket_in_region": "listing bucket landng: .*does not exist",
		"no_bucket_named":          "the URL of connection server names no bucket",
	} {
		n.awaitJob(task, "waiting: .*; the last check failed: "+cause)
	}
	stored := n.Text(`SELECT j.reason, w::text FROM report.jobs j JOIN schedule_wait w ON w.job_id = j.id`)
	lacks(t, "a reason, or the log", stored+n.log(), s3AccessKey, s3SecretKey, s3WrongKey)

	put("many/part-9999.csv", "days/us/orders.csv", "flat/orders.csv", "20270301/_SUCCESS", "odd/a* +%&中.csv")
	for _, task := range waiting {
		n.awaitJob(task, "succeeded")
	}
	n.prints(`holds +many/part-9999\.csv$`, "job", "last_page@today")
}

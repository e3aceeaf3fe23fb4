package connection

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"taierd/internal/task"
)

// S3Address is where an object store answers.
type S3Address struct {
	Host   string
	Secure bool
	Bucket string // empty if each key starts with its bucket
}

// bucketInHost matches Amazon's address of one bucket.
var bucketInHost = regexp.MustCompile(`^(.+)\.(s3(?:[.-][a-z0-9.-]+)?\.amazonaws\.com(?:\.cn)?)$`)

var errBadS3URL = errors.New("write s3 as https://HOST, https://HOST/BUCKET or s3://BUCKET, with no user, folder or query")

// S3Address reads the setting s3.
func (s Settings) S3Address() (S3Address, error) {
	parsed, err := url.Parse(strings.TrimSpace(s.S3))
	if err != nil || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" {
		return S3Address{}, errBadS3URL
	}
	address := S3Address{Host: parsed.Host, Secure: parsed.Scheme != "http", Bucket: strings.Trim(parsed.Path, "/")}
	inHost := bucketInHost.FindStringSubmatch(parsed.Host)
	switch {
	case parsed.Scheme == "s3" && address.Bucket == "":
		address.Host = "s3.amazonaws.com"
		address.Bucket = parsed.Host
	case parsed.Scheme != "http" && parsed.Scheme != "https", strings.Contains(address.Bucket, "/"), inHost != nil && address.Bucket != "":
		return S3Address{}, errBadS3URL
	case inHost != nil:
		address.Bucket = inHost[1]
		address.Host = inHost[2]
	}
	return address, nil
}

// checkS3 checks the settings of an object store.
func (s *Settings) checkS3() error {
	others := s.URL + s.PasswordSecret + s.Master + s.DeployMode + s.TokenSecret + s.SparkHome
	if others != "" || s.REST != nil || s.Conf != nil {
		return errors.New("an object store takes only s3, region, access_key_secret and secret_key_secret")
	}
	if (s.AccessKeySecret == "") != (s.SecretKeySecret == "") {
		return errors.New("give both access_key_secret and secret_key_secret, or neither for a public bucket")
	}
	s.Engine = task.S3
	_, err := s.S3Address()
	return err
}

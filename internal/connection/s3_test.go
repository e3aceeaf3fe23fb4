package connection

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachFormOfAnS3Address(t *testing.T) {
	for url, want := range map[string]S3Address{
		"s3://landing":                                   {Host: "s3.amazonaws.com", Secure: true, Bucket: "landing"},
		"s3://landing/":                                  {Host: "s3.amazonaws.com", Secure: true, Bucket: "landing"},
		"http://store.example:9000":                      {Host: "store.example:9000"},
		"https://store.example/landing/":                 {Host: "store.example", Secure: true, Bucket: "landing"},
		"https://s3.eu-west-1.amazonaws.com/landing":     {Host: "s3.eu-west-1.amazonaws.com", Secure: true, Bucket: "landing"},
		"https://my.landing.s3.eu-west-1.amazonaws.com/": {Host: "s3.eu-west-1.amazonaws.com", Secure: true, Bucket: "my.landing"},
	} {
		if got, err := (Settings{S3: url}).S3Address(); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", url, got, err)
		}
	}
}

func TestWrongObjectStoresAreRefusedWithoutTheirKeys(t *testing.T) {
	for text, want := range map[string]string{
		"a: {s3: 's3://landing', region: r, access_key_secret: A, secret_key_secret: B}": "",
		"a: {s3: 'https://key:hunter2@store.example'}":                                   "with no user, folder or query",
		"a: {s3: 'https://store.example/landing?key=hunter2'}":                           "with no user, folder or query",
		"a: {s3: 'https://store.example/landing/orders'}":                                "with no user, folder or query",
		"a: {s3: 'https://landing.s3.amazonaws.com/orders'}":                             "with no user, folder or query",
		"a: {s3: 's3://landing/orders'}":                                                 "with no user, folder or query",
		"a: {s3: 'store.example:9000'}":                                                  "write s3 as https://HOST",
		"a: {s3: 'ftp://store.example'}":                                                 "write s3 as https://HOST",
		"a: {s3: 's3://landing', secret_key_secret: hunter2}":                            "give both",
		"a: {s3: 's3://landing', password_secret: hunter2}":                              "an object store takes only",
		"a: {url: 'postgres://h/d', region: r}":                                          "go with s3",
	} {
		err := new(Set).UnmarshalText([]byte(text))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || (want == "") != (err == nil) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

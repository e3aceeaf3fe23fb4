package secret

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMaskingDoesNotDependOnHowOutputIsCut(t *testing.T) {
	v := &Vault{}
	v.Hide("abab", "bc", "aaa")
	if got := v.Mask("x ababab bc ababc aba"); got != "x *** *** *** aba" {
		t.Errorf("got %q", got)
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 3000 {
		var text, got strings.Builder
		m := v.Masker().Writer(&got)
		for range random.IntN(12) {
			piece := make([]byte, random.IntN(4))
			for i := range piece {
				piece[i] = "aabbc "[random.IntN(6)]
			}
			text.Write(piece)
			_, _ = m.Write(piece)
		}
		_ = m.Close()
		want := v.Mask(text.String())
		leaks := strings.Contains(want, "abab") || strings.Contains(want, "bc") || strings.Contains(want, "aaa")
		if got.String() != want || leaks {
			t.Fatalf("%q became %q in pieces, and %q whole", &text, &got, want)
		}
	}
}

func TestFilesAreReadAfreshAndOldValuesStayMasked(t *testing.T) {
	dir := t.TempDir()
	save := func(text string) {
		if err := os.WriteFile(filepath.Join(dir, "key"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var sources Sources
	if err := sources.UnmarshalText([]byte(`{KEY: {file: key}}`)); err != nil {
		t.Fatal(err)
	}
	sources.Rebase(dir)
	save("\uFEFFfirst\r\n")
	v, err := Open(sources)
	if err != nil {
		t.Fatal(err)
	}
	save("{\n  a long line\n}\n")
	if values, err := v.Read([]string{"KEY"}); values["KEY"] != "{\n  a long line\n}" {
		t.Errorf("got %q, %v", values, err)
	}
	if got := v.Mask("first { a long line }"); got != "*** { *** }" {
		t.Errorf("got %q", got)
	}
}

func TestWrongSourcesAreRefusedWithoutTheirText(t *testing.T) {
	for text, want := range map[string]string{
		`{A: hunter2}`:                 "NAME: {file: PATH}",
		`{A: {value: hunter2}}`:        "NAME: {file: PATH}",
		`{A: {}}`:                      "A: write each",
		`{a-b: {env: A}}`:              "not a variable's name",
		`{A: {env: NO_SUCH_VARIABLE}}`: "secret A: the variable NO_SUCH_VARIABLE is empty",
		`{A: {file: /no/such}}`:        "secret A: open /no/such",
	} {
		var sources Sources
		err := sources.UnmarshalText([]byte(text))
		if err == nil {
			_, err = Open(sources)
		}
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestASecretIsMaskedInEachFormThatProgramsPrint(t *testing.T) {
	const password, token = "p@ss w/rd+'&é", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	long := strings.Repeat("0123456789", 10)
	v := &Vault{}
	v.Hide(password, long)
	v.Hide(`{"user": "etl", "auth": {"client_secret": "s3c", "id": "key-4711"}, "pin": 987654}`, "mysql://etl:dsn%2Dpass@db/x")
	v.Hide(`{"engine": "postgres", "dbname": "warehouse", "password": "zzzzzz"}`, "db:5432:*:etl:pgpass-pw")
	hash := sha256.Sum256([]byte(token))
	v.HideTokens(hash[:])
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for text, want := range map[string]string{
		"p@\x1b[01;31m\x1b[Kss\x1b[m\x1b[K w/rd+'&é!":  "***!",
		url.QueryEscape(password):                      "***",
		"p%40ss%20w/rd%2b%27%26%c3%a9":                 "***",
		`'p@ss w/rd+'\''&é'`:                           "'***'",
		`p@ss w/rd+'&\u00e9`:                           "***",
		`p@ss\ w/rd+\'\&é`:                             "***",
		"postgres warehouse pgpass-pw":                 "postgres warehouse ***",
		encoded(password):                              "***",
		encoded("ab:" + password):                      "YWI6***",
		encoded("a:" + password):                       "YTp***",
		encoded("abc:" + password + "\n"):              "YWJjOn***Cg==",
		encoded(long)[:76] + "\n" + encoded(long)[76:]: "***",
		"etl s3c key-4711 987654 dsn-pass":             "etl *** *** *** ***",
		"Bearer%20" + token + " " + token[1:] + "2":    "Bearer%20*** " + token[1:] + "2",
		"100% of \x1b[1mit\x1b[0m":                     "100% of \x1b[1mit\x1b[0m",
	} {
		var bytewise strings.Builder
		writer := v.Masker().Writer(&bytewise)
		for i := range len(text) {
			_, _ = writer.Write([]byte{text[i]})
		}
		_ = writer.Close()
		if got := v.Mask(text); got != want || bytewise.String() != want {
			t.Errorf("%q became %q whole and %q in pieces, want %q", text, got, &bytewise, want)
		}
	}
}

func TestAWholeLineIsNeverHeldBack(t *testing.T) {
	v := &Vault{}
	v.Hide("hunter2")
	var got strings.Builder
	const lines = "a\nh\nhunt\naHVu\nABC\n50%\n"
	writer := v.Masker().Writer(&got)
	for line := range strings.Lines(lines) {
		_, _ = writer.Write([]byte(line))
		if !strings.HasSuffix(got.String(), line) {
			t.Errorf("after %q, the output is %q", line, &got)
		}
	}
}

func TestAFileIsReadAsItsEditorSavedIt(t *testing.T) {
	name := filepath.Join(t.TempDir(), "key")
	for content, want := range map[string]string{
		"\uFEFFpw\r\n":                   "pw",
		"\xff\xfep\x00w\x00\r\x00\n\x00": "pw",     // UTF-16
		"p\xe9w\n":                       "p\xe9w", // without a mark, no byte is changed
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Source{File: name}.read()
		if err != nil || got != want {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}
}

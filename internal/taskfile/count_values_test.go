package taskfile

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"go.yaml.in/yaml/v3"
)

func parsedValues(t *testing.T, text string) (count int) {
	t.Helper()
	var walk func(node *yaml.Node)
	walk = func(node *yaml.Node) {
		for _, child := range node.Content {
			count++
			walk(child)
		}
	}
	for documents := yaml.NewDecoder(bytes.NewReader([]byte(text))); ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return count
		} else if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		walk(&document)
	}
}

func TestValuesAreCountedAsTheParserFindsThem(t *testing.T) {
	for _, text := range []string{
		"a: b",
		"a:\nb:\n- c\n-\n- - d\n  - e: f\n    g: h\n",
		"a: [b, c, [], {}, [d,], {e, f: g}, h: i]\n",
		`{"a":[1,2,{"b":"c,\"d\": [e]"}],"f":"\\","g":null}`,
		"a: 'it''s, [one]: value'\nb: [c]",
		"a: \"two\n  - lines: [x, y]\"\nb: [c]",
		"- shell: |\n    echo 'a, b\n\n    - c: [d, e\n    # f\n  next: [g, h]\n- i",
		"a: >-\n  b: c\nd: |\ne: f",
		"- shell: echo a,b [c] it's \"so http://x#y\n    - more, [of] it\n    'and more\n  next: [g, h]",
		"a:\n  plain, [text]\n  - still\nb: [c d\n  e, f]",
		"x: &a {b: c}\ny: {<<: *a, d: [*a, *a]}\nz: !!str e\n&f g: |\n h: i\n",
		"a: b\n---\nc: d\n---\n",
		"a: b\rc: [d, e]\r",
		"\"订单\": |\n a: b\nc: -1\nd: ?e",
	} {
		if got, want := countValues([]byte(text)), parsedValues(t, text); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}

func TestLinesOfOneCommentCountOnce(t *testing.T) {
	text := "# a: [b, c]\n# it's one\n\n# comment\nd: e # another\n"
	if got, want := countValues([]byte(text)), parsedValues(t, text)+2*commentWeight; got != want {
		t.Errorf("got %d, want %d", got, want)
	}
}

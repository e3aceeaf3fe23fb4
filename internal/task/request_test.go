package task_test

import "testing"

func TestAParameterIsEscapedWhereItStandsAsAValue(t *testing.T) {
	const params = `secrets: [KEY], params: {q: "R&D #1", s: "a \"b\" <c>", base: "https://h:1/v1", pairs: "a=1&b=2", n: 5, ` +
		`doc: '{"k": [1]}', path: "$[yyyy/MM/dd]", pw: "p@/w", safe: "a,b:c/(d)*!", keyed: "a&${KEY}"}, `
	for _, c := range []struct{ request, want string }{
		{request: `{url: "http://h/?dept=${q}&dry_run=true"}`, want: "http://h/?dept=R%26D%20%231&dry_run=true"},
		{request: `{url: "${base}/${path}/${q}/x?${pairs}"}`, want: "https://h:1/v1/2026/12/28/R&D%20%231/x?a=1&b=2"},
		{request: `{url: "${base}?${pairs}&c=${pairs}"}`, want: "https://h:1/v1?a=1&b=2&c=a%3D1%26b%3D2"},
		{request: `{url: "http://h/${safe}?k=${safe}"}`, want: "http://h/a,b:c/(d)*!?k=a,b:c/(d)*!"},
		{request: `{url: "http://u:${pw}@h/?k=${keyed}"}`, want: "http://u:p%40%2Fw@h/?k=a%26${KEY}"},
		{
			request: `{url: "http://h", body: '{"s": "\"${s}", "n": ${n}, "d": ${doc}, "e": "${doc}"}'}`,
			want:    `http://h{"s": "\"a \"b\" \u003cc\u003e", "n": 5, "d": {"k": [1]}, "e": "{\"k\": [1]}"}`,
		},
		{request: `{url: "http://h", body: "${doc}"}`, want: `http://h{"k": [1]}`},
		{request: `{url: "http://h", body: "${s}"}`, want: `http://ha "b" <c>`},
		{
			request: `{url: "http://h", headers: {content-type: application/x-www-form-urlencoded}, body: "${pairs}&q=${q}"}`,
			want:    "http://ha=1&b=2&q=R%26D%20%231",
		},
		{
			request: `{url: "http://h", headers: {Content-Type: text/xml}, body: "<a>${q}<![CDATA[${q}]]></a>"}`,
			want:    "http://h<a>R&amp;D #1<![CDATA[R&D #1]]></a>",
		},
	} {
		spec := oneTask(t, params+"http: "+c.request)
		if filled := spec.RenderBody(spec.Body, lateDecember).HTTP; filled.URL+filled.Body != c.want {
			t.Errorf("%s: got %s%s", c.request, filled.URL, filled.Body)
		}
	}
}

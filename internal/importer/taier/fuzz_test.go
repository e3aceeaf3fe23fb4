package taier

import (
	"testing"

	"taierd/internal/cycle"
)

// FuzzTaier holds that no row of Taier's ends an import: a task that cannot be read is frozen or named.
func FuzzTaier(f *testing.F) {
	f.Add(2, `{"periodType": "1", "beginHour": 0, "endHour": "23", "gapHour": 2, "beginMin": 5, "beginDate": "2001-01-01"}`,
		`{"taskParamsToReplace": "[{\"paramName\": \"d\", \"paramCommand\": \"$[yyyyMMdd-1]\", \"type\": 1}]"}`, "echo ${d}")
	f.Add(0, `{"periodType": 3, "weekDay": "1,7", "hour": 2, "min": 0, "selfReliance": 1}`, `{}`, "SELECT '${bdp.system.bizdate}'")
	zone, err := cycle.LoadZone("Asia/Shanghai")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, kind int, conf, info, text string) {
		rows := []*row{
			{id: 1, kind: Type(kind), name: "parent", conf: conf, info: info, text: text, arguments: text, properties: text},
			{id: 2, kind: Virtual, name: "child", conf: conf, info: "{}", parents: []int64{1}},
		}
		if _, err := convert(rows, zone); err != nil {
			t.Fatal(err)
		}
	})
}

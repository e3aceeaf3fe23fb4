package dateexpr

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"taierd/internal/cycle"
)

func evaluate(t *testing.T, zoneName, at, text string) (string, error) {
	t.Helper()
	zone, err := cycle.LoadZone(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	scheduled, err := time.ParseInLocation("20060102150405", at, zone.Location())
	if err != nil {
		t.Fatal(err)
	}
	expr, err := Parse(text)
	if err != nil {
		return "", err
	}
	if expr == nil {
		return text, nil
	}
	started := scheduled.Add(49 * time.Hour)
	return expr.Evaluate(Job{Zone: zone, Scheduled: scheduled.UTC(), Started: started.UTC()}), nil
}

// Where Taier accepts an expression, the value here is the one that Taier gives.
func TestDateExpressions(t *testing.T) {
	for text, want := range map[string]string{
		"$[yyyyMMdd-1]":                         "20180606",
		"${yyyyMMdd-1}":                         "20180605",
		"${yyyyMMdd}":                           "20180606",
		"${yyyy-MM-dd}":                         "2018-06-06",
		"$[yyyyMMdd+10]":                        "20180617",
		"$[yyyyMMdd-10,'-']":                    "2018-05-28",
		"$[yyyyMMdd-7*1]":                       "20180531",
		"$[yyyyMMdd+7*1,'-']":                   "2018-06-14",
		"$[hh24miss+3/24]":                      "20180607060000",
		"$[hh24miss-4/24]":                      "20180606230000",
		"$[hh24miss+3/24/60]":                   "20180607030300",
		"$[hh24miss-3/24/60]":                   "20180607025700",
		"$[hh24miss-1/12]":                      "20180607020000",
		"$[hh24miss-4/24,'-']":                  "2018-06-06-23-00-00",
		"$[add_months(yyyyMM,10,'-')]":          "2019-04",
		"$[add_months(yyyyMM,-6,'/')]":          "2017/12",
		"$[add_months(yyyyMM,-10)]":             "201708",
		"$[add_months(yyyy,-10)]":               "2008",
		"$[add_months(yyyy,12*2)]":              "2030",
		"$[add_months(yyyyMMdd,12*2)]":          "20200607",
		"$[add_months(yyyyMMdd,-12*1)]":         "20170607",
		"$[add_months(yyyyMMdd,-2)]":            "20180407",
		"$[add_months(yyyyMMdd,12*1,-)]":        "2019-06-07",
		"$[yyyy]":                               "2018",
		"$[MM]":                                 "06",
		"$[mm]":                                 "00",
		"$[dd]":                                 "07",
		"$[HH]":                                 "03",
		"$[hh24]":                               "03",
		"$[ss]":                                 "00",
		"$[yyyyMM,':']":                         "2018:06",
		"$[yyyyMMddHH,':']":                     "2018:06:07:03",
		"$[yyyyMMddhh24mm]":                     "201806070300",
		"$[yyyy-MM-dd]":                         "2018-06-07",
		"$[yyyy-MM-d]":                          "2018-06-7",
		"$[HH:mm:ss]":                           "03:00:00",
		"$[yyyy-MM-dd HH:mm:ss]":                "2018-06-07 03:00:00",
		"$[format(yyyyMMdd-1d,'yyyy/MM/dd')]":   "2018/06/06",
		"$[format(yyyyMMdd+2H,'HH:mm')]":        "05:00",
		"$[format(yyyyMMdd-1w,'yyyyMMdd')]":     "20180531",
		"$[format(yyyyMMdd-1M,'yyyy-MM')]":      "2018-05",
		"$[format(yyyyMMdd,'UnixTimestamp10')]": "1528311600",
		"$[format(yyyyMMdd+0d,'ISODate')]":      "2018-06-07T03:00:00Z",
		"${bdp.system.bizdate}":                 "20180606",
		"${bdp.system.bizdate2}":                "2018-06-06",
		"${bdp.system.cyctime}":                 "20180607030000",
		"${bdp.system.currmonth}":               "201806",
		"${bdp.system.premonth}":                "201805",
		"${bdp.system.currenttime}":             "20180609040000",
		"$(yyyyMMdd)":                           "20180609",
		"$[yyyy-MM-dd-1]":                       "2018-06-06",
		"$[yyyyMM-1]":                           "201805",
		"$[yyyy-MM]":                            "2018-06",
		"plain $text":                           "plain $text",
	} {
		if got, err := evaluate(t, "Asia/Shanghai", "20180607030000", text); got != want {
			t.Errorf("%s = %q, %v; want %q", text, got, err, want)
		}
	}
	for _, text := range []string{
		"$[hh24-1/24]", "$[hh24miss]", "$[hh24miss-1]", "$[yyyymmdd]", "$[yyyyMMdd-2*3]", "$[add_months(yyyyMMdd,2*3)]",
		"$[yyyyMMddHH-1]", "$[format(yyyyMMdd,'qq')]", "$[]", "${HOME}",
	} {
		if got, err := evaluate(t, "UTC", "20180607030000", text); err == nil {
			t.Errorf("%s was accepted, as %q", text, got)
		}
	}
}

func TestDateExpressionsAtAwkwardTimes(t *testing.T) {
	for _, c := range []struct{ zone, at, text, want string }{
		{zone: "UTC", at: "20240331150000", text: "$[add_months(yyyyMMdd,-1)]", want: "20240229"},
		{zone: "UTC", at: "20240331150000", text: "$[hh]", want: "03"},
		{zone: "America/Santiago", at: "20260907000000", text: "$[yyyyMMdd-1]", want: "20260906"},
		{zone: "America/New_York", at: "20270314030000", text: "$[hh24miss-1/24]", want: "20270314010000"},
	} {
		if got, err := evaluate(t, c.zone, c.at, c.text); got != c.want {
			t.Errorf("%v: got %q, %v", c, got, err)
		}
	}
}

func TestDateSteps(t *testing.T) {
	for text, want := range map[string]string{ // from Monday 31 May
		"$[yyyyMMdd | start_of_week]":                       "20270531",
		"$[yyyyMMdd|-1d|start_of_week]":                     "20270524",
		"$[yyyy-MM-dd HH:mm:ss | end_of_week]":              "2027-06-06 23:59:59",
		"$[yyyyMMdd | -3M | end_of_month]":                  "20270228",
		"$[yyyyMMddHH | start_of_month]":                    "2027050100",
		"${yyyyMMdd | end_of_week}":                         "20270530",
		"$[yyyyMMdd | start_of_quarter]":                    "20270401",
		"$[yyyyMMdd | -1q | END_OF_QUARTER]":                "20270331",
		"$[yyyyMMdd | end_of_year]":                         "20271231",
		"$[yyyyMMddHH | previous_workday]":                  "2027052802",
		"$[yyyyMMdd | start_of_month | -1d | next_workday]": "20270503",
		"$['yyyy/MM/dd' | start_of_year]":                   "2027/01/01",
		"$[UnixTimestamp10 | start_of_day]":                 "1811692800",
		"$[yyyy-MM-dd | -1w | start_of_week]":               "2027-05-24",
		"$[yyyyMMdd,'|']":                                   "2027|05|31",
	} {
		if got, err := evaluate(t, "Asia/Shanghai", "20270531020000", text); got != want {
			t.Errorf("%s = %q, %v; want %q", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"$[yyyyMMdd | end_of_mnth]":    `did you mean "end_of_month"`,
		"$[yyyyMMdd | -1]":             "is not a step",
		"$[end_of_month | yyyyMMdd]":   "the format comes first",
		"$[yyyyMMdd-1 | end_of_month]": "an offset is a step of its own",
	} {
		if _, err := evaluate(t, "UTC", "20270531020000", text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

// FuzzParam holds that a date expression gives a short line of text, in bounded time.
func FuzzParam(f *testing.F) {
	for _, seed := range []string{
		"$[yyyyMMdd-7*1,'-']",
		"${add_months(yyyyMM,-12*2,/)}",
		"$(hh24miss+3/24/60)",
		"$[format(yyyyMMdd-1w,'yyyy/MM/dd HH:mm')]",
		"$[yyyy-MM-dd | -1q | end_of_month | previous_workday]",
	} {
		f.Add(seed)
	}
	zone, _ := cycle.LoadZone("America/New_York")
	at := time.Date(2027, 3, 14, 7, 30, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		expr, err := Parse(text)
		if !utf8.ValidString(text) || expr == nil || err != nil {
			return
		}
		noWorkdays := &cycle.Calendar{Weekdays: []cycle.Weekday{}}
		value := expr.Evaluate(Job{Zone: zone, Workdays: noWorkdays, Scheduled: at, Started: at})
		if !utf8.ValidString(value) || len(value) > 10*len(text)+20 {
			t.Fatalf("%q gives %q", text, value)
		}
	})
}

package taier

import (
	"fmt"
	"strings"
	"testing"

	"taierd/internal/cycle"
)

var shanghai, _ = cycle.LoadZone("Asia/Shanghai")

const always = `"beginDate":"2001-01-01","endDate":"2121-01-01"`

func window(period int, from, to string, gap int) string {
	return fmt.Sprintf(`"periodType":"%d","beginHour":%q,"beginMin":%q,"endHour":%q,"endMin":%q,"gapMin":%d,"gapHour":"%[6]d"`,
		period, from[:2], from[3:], to[:2], to[3:], gap)
}

// The times are those that Taier 1.4's own classes give. A remark in brackets is where we differ on purpose.
func TestFireTimesAreTaiers(t *testing.T) {
	for _, c := range []struct{ conf, day, want string }{
		{conf: window(0, "00:00", "23:59", 5), day: "03-05", want: "288 from 00:00 to 23:55"},
		{conf: window(0, "08:10", "10:20", 25), day: "03-05", want: "08:25 08:50 09:00 09:25 09:50 10:00"},
		{conf: window(0, "08:07", "09:30", 15), day: "03-05", want: "08:15 08:30 08:45 09:00 09:15 09:30"},
		{conf: window(0, "08:00", "09:59", 55), day: "03-05", want: "08:00 08:55 09:00 09:55"},
		{conf: window(0, "08:00", "09:59", 60), day: "03-05", want: "08:00 09:00 [gapMin is 60]"},
		{conf: window(0, "22:00", "02:00", 5), day: "03-05", want: ""},
		{conf: window(1, "00:00", "23:59", 5), day: "03-05", want: "00:00 05:00 10:00 15:00 20:00"},
		{conf: window(1, "03:00", "23:59", 5), day: "03-05", want: "03:00 08:00 13:00 18:00 23:00"},
		{conf: window(1, "01:30", "09:59", 4), day: "03-05", want: "01:30 05:30 09:30"},
		{conf: window(1, "01:30", "09:15", 4), day: "03-05", want: "01:30 05:30"},
		{conf: window(1, "03:00", "03:59", 5), day: "03-05", want: "03:00"},
		{conf: window(1, "02:00", "23:59", 24), day: "03-05", want: "02:00 [gapHour is 24]"},
		{conf: window(2, "08:00", "10:00", 5) + `,"hour":2,"min":0`, day: "03-05", want: ""},
		{
			conf: `"selfReliance":0, "min":0,"hour":0,"periodType":"2","isFailRetry":true,"maxRetryNum":"3"`,
			day:  "03-05",
			want: "00:00",
		},
		{
			conf: `"beginMin":0,"endMin":59,"beginHour":0,"endHour":23,"gapMin":5,"periodType":0,` +
				`"scheduleStatus":false,"selfReliance":false`,
			day:  "03-05",
			want: "288 from 00:00 to 23:55",
		},
		{
			conf: `"beginHour":0,"endHour":23,"beginMin":0,"gapHour":5,"periodType":1`,
			day:  "03-05",
			want: "00:00 05:00 10:00 15:00 20:00 [it has no endMin]",
		},
		{
			conf: window(1, "00:00", "23:59", 1) + `,"isLastInstance":true,"isExpire":true`,
			day:  "03-05",
			want: "24 from 00:00 to 23:00",
		},
		{conf: `"weekDay":3,"min":0,"hour":23,"periodType":3`, day: "03-05", want: "23:00"},
		{conf: `"weekDay":3,"min":0,"hour":23,"periodType":3`, day: "03-06", want: ""},
		{conf: `"weekDay":"1,7","min":"0","hour":"23","periodType":"3"`, day: "03-03", want: "23:00"},
		{conf: `"weekDay":0,"min":0,"hour":23,"periodType":3`, day: "03-05", want: "error"},
		{conf: `"day":5,"hour":0,"min":23,"periodType":"4","selfReliance":false`, day: "03-05", want: "00:23"},
		{conf: `"day":31,"hour":0,"min":23,"periodType":4`, day: "04-30", want: ""},
		{conf: `"day":"30","hour":0,"min":23,"periodType":4`, day: "02-29", want: ""},
		{conf: `"day":"L","hour":0,"min":23,"periodType":4`, day: "02-29", want: "00:23"},
		{conf: `"periodType":5,"corn":"0/20 0 1 * * ?"`, day: "03-05", want: "01:00 01:00:20 01:00:40"},
		{conf: `"periodType":5,"corn":"0 1 * * *"`, day: "03-05", want: "error"},
		{conf: `"periodType":2,"hour":2,"min":0,"endDate":"2024-03-05"`, day: "03-05", want: "02:00"},
		{conf: `"periodType":2,"hour":2,"min":0,"endDate":"2024-03-05"`, day: "03-06", want: ""},
		{conf: `"periodType":2,"hour":2,"min":0,"beginDate":"2024-03-05"`, day: "03-05", want: ""},
		{
			conf: `"periodType":2,"hour":2,"min":0,"beginDate":"2024-03-05","endDate":"9999-12-31"`,
			day:  "03-06",
			want: "02:00",
		},
		{conf: window(1, "03:00", "03:59", 1) + `,"beginDate":"2024-03-05"`, day: "03-05", want: "03:00"},
		{conf: `"periodType":2,"hour":"two","min":0`, day: "03-05", want: "error"},
		{conf: `"periodType":2,"min":0`, day: "03-05", want: "error"},
		{conf: `"periodType":2,"hour":2,"min":0,"beginDate":"1960-01-01","endDate":"1969-12-31"`, day: "03-05", want: ""},
		{conf: `"periodType":2,"hour":2,"min":0,"beginDate":"1960-01-01"`, day: "03-05", want: "02:00"},
		{
			conf: `"periodType":2,"hour":2,"min":0,"endDate":""`,
			day:  "03-05",
			want: "02:00 [it lacks beginDate or endDate]",
		},
		{conf: `"periodType":6`, day: "03-05", want: "error"},
	} {
		p, err := readScheduling("{"+always+","+c.conf+"}", shanghai)
		day, _ := cycle.ParseDay("2024-" + c.day)
		var times []string
		for _, at := range cycle.NewSchedule(p.Timing, nil).Fires(shanghai.Start(day), shanghai.Start(day+1)) {
			times = append(times, strings.TrimSuffix(shanghai.In(at).Format("15:04:05"), ":00"))
		}
		got := strings.Join(times, " ")
		switch {
		case err != nil:
			got = "error"
		case len(times) > 6:
			got = fmt.Sprint(len(times), " from ", times[0], " to ", times[len(times)-1])
		case p.whyUnbuilt != "":
			got += " [" + p.whyUnbuilt + "]"
		}
		if got != c.want {
			t.Errorf("%s on %s: got %q (%v), want %q", c.conf, c.day, got, err, c.want)
		}
	}
}

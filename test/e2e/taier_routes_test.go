package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"taierd/internal/testkit/pgtest"
)

// taierScript knows only Taier's routes.
type taierScript struct {
	*node
	token string
}

func (s taierScript) post(route, body string) string {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url()+"/taier/api/"+route, strings.NewReader(body))
	check(s.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded") // as curl -d says of any body
	request.AddCookie(&http.Cookie{Name: "token", Value: s.token})
	response, err := http.DefaultClient.Do(request)
	check(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if check(s.t, err); response.StatusCode != http.StatusOK {
		s.t.Fatalf("%s: %s", route, response.Status)
	}
	return string(text)
}

// poll asks until the answer holds a pattern, and returns its last group.
func (s taierScript) poll(route, body, pattern string) (found string) {
	s.t.Helper()
	pgtest.Eventually(s.t, func() error {
		answer := s.post(route, body)
		groups := regexp.MustCompile(pattern).FindStringSubmatch(answer)
		if groups == nil {
			return fmt.Errorf("%s %s: no %s in %s", route, body, pattern, answer)
		}
		found = groups[len(groups)-1]
		return nil
	})
	return found
}

func (s taierScript) once(route, body, want string) {
	s.t.Helper()
	if answer := s.post(route, body); !strings.Contains(answer, want) {
		s.t.Fatalf("%s %s: no %s in %s", route, body, want, answer)
	}
}

const (
	done          = `{"code":1,"message":null,"data":true,"space":0,"success":true,`
	importedTasks = `defaults: {schedule: "0 13 * * *", meta: {taier_tenant: 1, taier_period: 2}}
tasks:
  - {name: extract, meta: {taier_id: 11}, shell: 'echo "day ${bdp.system.bizdate}"; test -e mended'}
  - {name: flow.start, meta: {taier_workflow: 12}, depends: extract, virtual: true}
  - {name: load, meta: {taier_id: 13, taier_workflow: 12}, depends: [flow.start, {task: load, match: previous}], shell: "true"}
  - {name: flow, meta: {taier_id: 12, taier_type: 10}, depends: load, virtual: true}
  - {name: slow, meta: {taier_id: 14, taier_tenant: 2}, depends: flow, shell: "` + untilGo + `"}
---
tasks: {name: native, virtual: true}`
)

func newTaierScript(t *testing.T) taierScript {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(importedTasks)
	n.run("build", "--day", "today")
	return taierScript{n, n.newToken("script", "operator")}
}

func TestATaierScriptBackfillsPollsReadsALogAndReruns(t *testing.T) {
	s := newTaierScript(t)
	const fill = `{"fillName": "P_feb", "startDay": "2027-02-01", "endDay": "2027-02-02",
		"beginTime": "00:00", "endTime": "23:59", "userId": 1,
		"fillDataInfo": {"fillDataType": 0, "taskIds": [{"taskId": 11}, {"taskId": "12"}]}}`
	s.once("fill/fillData", fill, `"data":1,`)
	s.once("fill/fillData", fill, `{"code":14,`)
	s.poll("fill/queryFillDataList", `{"jobName": "FEB"}`,
		`"fillDataName":"P_feb","finishedJobSum":0,"doneJobSum":8,"allJobSum":8,"fromDay":"2027-02-01"`)
	failed := func(sort string) string {
		return s.poll("fill/queryFillDataJobList", `{"fillId": 1, "jobStatusList": [8], "pageSize": 1, "cycSort": "`+sort+`"}`,
			`"totalCount":2,"totalPage":2,.*"fillGenerateStatus":2,`+
				`"fillDataJobVOLists":\[\{"jobId":"(\d+)","status":8,"taskId":11,"taskName":"extract"`)
	}
	first, second := failed("ASC"), failed("desc")
	s.once("action/queryJobLog", `{"jobId": "`+first+`"}`,
		`"logInfo":"day 20270131\n\nexit code 1 at line 1; last output: day 20270131","engineLog":"day 20270131\n"`)
	s.poll("scheduleJobJob/displayOffSpring", `{"jobId": "`+first+`", "level": 2, "directType": 2}`,
		`"childNode":\[\{"jobId":"\d+","status":21,"taskId":12,"taskName":"flow","taskType":10,`+
			`"cycTime":"2027-02-01 13:00:00",[^[]*"childNode":\[\]`)

	s.write("mended", "")
	s.once("action/restartJob", `{"jobIds": ["`+first+`"], "restartType": 0}`, done)
	s.poll("action/status", `{"jobId": `+first+`}`, `"data":5,`)
	s.once("action/queryJobLog", `{"jobId": "`+first+`", "pageInfo": 1}`, `exit code 1`)
	s.once("action/restartJob?restartType=0", `{"jobIds": ["`+second+`"], "restartType": 2}`, "give different values")
	s.once("action/restartJob?restartType=2", `{"jobIds": ["`+second+`"]}`, done)
	s.once("action/status?jobId="+second, "", `"data":12,`)
	s.once("action/status?jobId="+second, `{"jobId": `+second+`}`, `"data":12,`)
	s.once("action/status?jobId=1&jobId=2", "", "jobId is given more than once")
	s.once("action/batchStopJobs?jobIds="+first+","+second+"&jobIds="+first, "", `"code":1,"message":null,"data":0,`)
	s.once("action/batchStopJobs?jobIds="+first+",987654", "", "987654")
	s.once("action/stopFillDataJobs?fillId=987654", "{}", "987654")
	s.once("action/status", "jobId="+second, `"data":12,`)
	s.poll("fill/queryFillDataList", `{}`, `"finishedJobSum":8`)

	// With its children means on that day only, though the next day's load depends on this one's.
	s.once("action/restartJob", `{"jobIds": ["`+first+`"], "restartType": 1}`, done)
	s.poll("scheduleJob/queryJobsStatusStatistics", `{"type": 1, "fillId": 1}`, `"FINISHED","count":4\}.*"ALL","count":4\}`)
	s.Await("2027-02-01|2|succeeded; 2027-02-02|1|succeeded",
		`SELECT day, attempts, status FROM report.jobs WHERE task = 'load' AND kind = 'backfill' ORDER BY 1`)
	s.Expect("backfill; mark-success; rerun", `SELECT DISTINCT action FROM report.audit WHERE actor = 'script' ORDER BY 1`)

	s.once("fill/fillData", `{"fillName": "all", "startDay": "2027-02-10", "endDay": "2027-02-10",
		"fillDataInfo": {"rootTaskId": {"taskId": 12}}}`, `"data":2,`)
	s.poll("fill/queryFillDataJobList", `{"fillId": 2, "taskName": "slo"}`, `"status":21,`) // its parents never ran
	s.run("mark-success", "load", "--from", "2027-02-09", "--to", "2027-02-09")
	s.run("mark-success", "extract", "--from", "2027-02-10", "--to", "2027-02-10")
	s.poll("fill/queryFillDataJobList", `{"fillId": 2, "taskName": "slo"}`, `"status":4,`)
	s.once("action/stopFillDataJobs", `{"fillId": 2}`, `"data":1,`)
	s.poll("fill/queryFillDataList", `{"jobName": "all"}`, `"finishedJobSum":3,"doneJobSum":4,"allJobSum":4`)
}

func TestAWorkflowHasTheStatusOfItsParts(t *testing.T) {
	s := newTaierScript(t)
	s.write("mended", "")
	s.apply(strings.Replace(importedTasks, `shell: "true"`, `shell: "`+untilGo+`; echo no rows; false"`, 1))
	s.run("build", "--day", "today")
	s.MoveClock("2027-03-01 13:00")
	is := func(status string) string {
		t.Helper()
		id := s.poll("scheduleJob/queryJobs", `{"jobStatusList": [`+status+`], "taskTypeList": [10]}`,
			`"totalCount":1,.*"jobId":"(\d+)","status":`+status+`,`)
		s.once("action/status", `{"jobId": "`+id+`"}`, `"data":`+status+`,`)
		return id
	}
	flow := is("4")
	s.write("go", "")
	is("8")
	s.poll("scheduleJob/queryJobsStatusStatistics", `{}`, `"FAILED","count":1\}.*"PARENTFAILED","count":1\}`)
	s.once("action/queryJobLog", `{"jobId": "`+flow+`"}`, `"engineLog":"no rows\n"`)
	s.poll("scheduleJobJob/displayOffSpring", `{"jobId": "`+flow+`", "level": 1, "directType": 1}`,
		`"rootNode":\{"jobId":"\d+","status":8,[^[]*"parentNode":\[\{"jobId":"\d+","status":5,"taskId":11,[^[]*\[\]\}\]`)

	s.once("task/frozenTask", `{"taskIds": [12], "scheduleStatus": 2}`, done)
	s.once("scheduleTaskShade/queryTasks", `{"scheduleStatus": 2}`, `"totalCount":1,`)
	s.run("build", "--day", "tomorrow")
	s.MoveClock("2027-03-02 13:00")
	is("18")
}

func TestTaiersRoutesListFreezeStopAndRefuse(t *testing.T) {
	s := newTaierScript(t)
	s.poll("scheduleTaskShade/queryTasks", `{"tenantId": 1}`,
		`"totalCount":3,.*"taskId":11,.*"taskId":12,"name":"flow",.*"taskId":1000000006,"name":"native"`)
	s.once("task/frozenTask", `{"taskIds": [12], "scheduleStatus": 1}`, done)
	s.poll("scheduleTaskShade/queryTasks", `{"scheduleStatus": 1}`, `"totalCount":1,.*"name":"flow"`)
	s.Expect("flow.start", `SELECT target FROM report.audit WHERE action = 'freeze'`)
	s.once("scheduleJob/queryJobs", `{"cycStartDay": 1803906001, "cycEndDay": 1803999999}`, `"totalCount":0,"totalPage":0,"data":[]`)
	flow := s.poll("scheduleJob/queryJobs", `{"cycStartDay": 1803906000, "cycEndDay": 1803906000, "taskTypeList": [10]}`,
		`"totalCount":1,.*"jobId":"(\d+)","status":0,`)
	s.once("action/restartJob", `{"jobIds": ["`+flow+`"], "restartType": 1}`, done)
	s.once("action/batchStopJobs", `{"jobIds": ["`+flow+`"]}`, `"data":3,`)
	s.once("action/batchStopJobs", `{"jobIds": ["`+flow+`"]}`, `"data":0,`)
	s.once("action/status", `{"jobId": "`+flow+`"}`, `"data":7,`)

	for _, c := range [][3]string{
		{"action/status", `{"jobId": "5cc1f2a0bq"}`, `"data":15,`},
		{"task/frozenTask", `{"taskIds": [6], "scheduleStatus": 1}`, `{"code":250,`},
		{"task/frozenTask", `{"taskIds": [11]}`, `{"code":13,`},
		{"task/frozenTask", `{"taskIds": [11], "scheduleStatus": ""}`, `{"code":13,`},
		{"fill/fillData", `{"fillName": "x", "startDay": "2027-02-01", "endDay": "2027-02-01",
			"fillDataInfo": {"taskIds": [{"taskId": 13}]}}`, `whose id is 12`},
		{"task/frozenTask", `{"taskIds": 11}`, `{"code":13,`},
		{"scheduleJob/queryJobs", `{`, `{"code":13,`},
		{"scheduleJob/queryJobs", `{"cycStartDay": 1803906000000}`, `count seconds`},
		{"scheduleJob/queryJobs", `{"taskName": "%'\u0000", "currentPage": 99999999999}`, `"totalCount":0`},
		{"fill/fillData", `{"fillName": "x", "startDay": "2027-02-01", "endDay": "2027-02-01", "beginTime": "08:00"}`, `whole days`},
		{"fill/queryFillDataJobList", `{"fillId": 9}`, `no backfill has the fillId 9`},
		{"console/overview", `{}`, `{"code":10,"message":"this route is not supported`},
	} {
		s.once(c[0], c[1], c[2])
	}
	viewer, stranger := taierScript{s.node, s.newToken("vic", "viewer")}, taierScript{s.node, "wrong"}
	for _, route := range []string{
		"task/frozenTask", "action/restartJob", "action/batchStopJobs", "action/stopFillDataJobs", "fill/fillData",
	} {
		viewer.once(route, `{}`, `{"code":3,`)
	}
	viewer.once("scheduleJob/queryJobs", ``, `"totalCount":3,`)
	stranger.once("scheduleJob/queryJobs", `{}`, `{"code":0,`)
}

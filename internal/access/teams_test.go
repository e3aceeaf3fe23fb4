package access

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"taierd/internal/job"
	"taierd/internal/task"
)

var (
	fin = task.Team{
		Name: "fin", Owns: task.Patterns{"fin.*", "month_end"}, RunAs: []string{"fin", "fin_etl"}, Secrets: task.Patterns{"FIN_*"},
		Connections: task.Patterns{"finance"}, Channels: task.Patterns{"fin", "shared"}, Queues: task.Patterns{"default"},
	}
	web      = task.Team{Name: "web", Owns: task.Patterns{"web.*"}, Channels: task.Patterns{"web", "shared"}}
	twoTeams = NewTeams(fin, web)
)

func TestWhichNamesAGrantReaches(t *testing.T) {
	names := []string{"fin.a", "fin.b", "month_end", "web.a", "other"}
	for _, c := range []struct {
		grants    []Grant
		sees, ops string
	}{
		{[]Grant{{Role: Viewer}}, "fin.a fin.b month_end web.a other", ""},
		{[]Grant{{Role: Operator, Team: "fin"}}, "fin.a fin.b month_end", "fin.a fin.b month_end"},
		{[]Grant{{Role: Operator, Tasks: task.Patterns{"*.a"}}}, "fin.a web.a", "fin.a web.a"},
		{[]Grant{{Role: Operator, Team: "fin", Tasks: task.Patterns{"*.a"}}}, "fin.a", "fin.a"},
		{[]Grant{{Role: Deployer, Team: "gone"}}, "", ""},
		{[]Grant{{Role: Viewer, Team: "fin"}, {Role: Operator, Team: "web"}}, "fin.a fin.b month_end web.a", "web.a"},
		{nil, "", ""},
	} {
		caller := NewCaller("ana", twoTeams, c.grants...)
		for action, want := range map[Action]string{Read: c.sees, Rerun: c.ops} {
			got := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !caller.MayOn(action, name) })
			if strings.Join(got, " ") != want {
				t.Errorf("%v may %s %v, want %s", c.grants, action, got, want)
			}
		}
	}
}

func TestWhatATeamsTaskMayUse(t *testing.T) {
	for field, edit := range map[string]func(*task.Spec){
		"":                     func(s *task.Spec) { s.Queue, s.RunAs, s.Secrets = "fin.own", "fin_etl", []string{"FIN_KEY"} },
		"queue":                func(s *task.Spec) { s.Queue = "web.own" },
		"run_as":               func(s *task.Spec) { s.RunAs = "web" },
		"secrets.1":            func(s *task.Spec) { s.Secrets = []string{"FIN_KEY", "WEB_KEY"} },
		"alerts.0":             func(s *task.Spec) { s.Alerts = []string{"web"} },
		"connection":           func(s *task.Spec) { s.Connection = "warehouse" },
		"runs_on":              func(s *task.Spec) { s.RunsOn = "docker" },
		"steps.0.connection":   func(s *task.Spec) { s.Steps = []task.Step{{Body: task.Body{Connection: "warehouse"}}} },
		"wait.0.connection":    func(s *task.Spec) { s.Wait = []task.Condition{{Connection: "warehouse"}} },
		"wait.0.s3.connection": func(s *task.Spec) { s.Wait = []task.Condition{{S3: &task.S3Object{Connection: "lake"}}} },
		"wait.0.event": func(s *task.Spec) {
			s.Wait = []task.Condition{{Event: "web.exported"}}
			s.Vars = map[string]task.Var{"FILE": {}}
		},
	} {
		spec := &task.Spec{Name: "fin.a", Queue: task.DefaultQueue}
		edit(spec)
		var fields []string
		for _, v := range Violations(&fin, spec) {
			fields = append(fields, v.Field)
		}
		if strings.Join(fields, " ") != field {
			t.Errorf("got violations in %q, want %q", fields, field)
		}
		if _, err := Bind(&fin, spec); (err == nil) != (field == "" || field == "alerts.0") {
			t.Errorf("with a violation in %q, a start gives %v", field, err)
		}
	}
}

func TestATeamsCommandsRunAsItsUserOrInAContainer(t *testing.T) {
	script := task.Spec{Queue: "web.own", Body: task.Body{Shell: "true"}}
	if _, err := Bind(&web, &script); !strings.Contains(fmt.Sprint(err), "team web has no user") {
		t.Errorf("a script of a team with no user: %v", err)
	}
	contained := script
	contained.Image = "python:3"
	if _, err := Bind(&web, &contained); err != nil {
		t.Errorf("the same in a container: %v", err)
	}

	script.Queue = task.DefaultQueue
	if bound, err := Bind(&fin, &script); err != nil || bound.RunAs != "fin" || script.RunAs != "" {
		t.Errorf("got %+v, %v; want a copy that runs as the first user", bound, err)
	}
}

func TestWhichChannelsGetATasksOutput(t *testing.T) {
	for _, c := range []struct {
		task, channel string
		named, want   bool
	}{
		{"fin.a", "fin", false, true},
		{"fin.a", "web", true, false},
		{"fin.a", "shared", true, true},
		{"fin.a", "shared", false, false},
		{"fin.a", "admins", false, false},
		{"other", "admins", false, true},
		{"other", "web", false, false},
	} {
		if got := twoTeams.MayQuote(c.task, c.channel, c.named); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestAReasonThatIsOpenToOtherTeamsQuotesNothing(t *testing.T) {
	wordedByTheView := []job.ReasonCode{
		job.ReasonNotDue, job.ReasonStarting, job.ReasonNoNode, job.ReasonNoMaster, job.ReasonBeingKilled,
		job.ReasonBackfillTurn, job.ReasonBackfillPaused,
	}
	for _, code := range OpenReasons {
		text := job.Reason{Code: code, Parent: &job.Parent{}, Cause: "private", Note: "private"}.String()
		if strings.Contains(text, "private") && !slices.Contains(wordedByTheView, code) {
			t.Errorf("the reason %s is %q", code, text)
		}
	}
	if got := ReasonForOthers("", "written by an older node"); got != Withheld {
		t.Errorf("a reason with no code is shown as %q", got)
	}
}

func TestWhomTheRulesAdmit(t *testing.T) {
	var rules Rules
	for _, typed := range []Rule{
		{Group: "platform", Grant: Grant{Role: Admin}},
		{Group: "finance", Email: "*@example.com", Grant: Grant{Role: Operator, Team: "fin"}},
		{Email: " *@Example.com", Grant: Grant{Role: Viewer}},
	} {
		rule, err := typed.Normalized()
		if err != nil {
			t.Fatal(err)
		}
		rules = append(rules, rule)
	}
	for _, c := range []struct {
		person Person
		want   []Grant
	}{
		{Person{Email: "Ana@EXAMPLE.com", Groups: []string{"finance"}}, []Grant{rules[1].Grant, rules[2].Grant}},
		{Person{Groups: []string{"platform", "finance"}}, []Grant{rules[0].Grant}},
		{Person{Email: "ana@example.com.example.org", Groups: []string{"finance", "Platform"}}, nil},
		{Person{Email: "ana@badexample.com"}, nil},
		{Person{}, nil},
	} {
		if got, err := rules.Admit(c.person); !reflect.DeepEqual(got, c.want) || (err == nil) != (c.want != nil) {
			t.Errorf("%+v: got %v, %v; want %v", c.person, got, err, c.want)
		}
	}
}

func TestNoPersonCanGoByATokensNameOrAnothers(t *testing.T) {
	if one, other := (Person{Username: "ana", Subject: "1"}), (Person{Username: "ana", Subject: "2"}); one.Actor() == other.Actor() {
		t.Errorf("two people go by %q", one.Actor())
	}
	for _, p := range []Person{{Email: "admin"}, {Username: "admin"}, {Subject: "serve"}, {Email: "ci@example.com"}} {
		if actor := p.Actor(); CheckTokenName(string(actor)) == nil || actor == NodeAdmin || actor == Daemon.Actor {
			t.Errorf("%+v goes by %q", p, actor)
		}
	}
}

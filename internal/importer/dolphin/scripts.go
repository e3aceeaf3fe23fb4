package dolphin

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"taierd/internal/importer/workflow"
)

// resource is a file of DolphinScheduler's resource center. 3.1 may give only its id.
type resource struct {
	FullName string `json:"resourceName"`
	Name     string `json:"res"`
	ID       code   `json:"id"`
}

func (r resource) path() string { return cmp.Or(r.FullName, r.Name) }

type scriptParams struct {
	Script    string     `json:"rawScript"`
	Resources []resource `json:"resourceList"`
}

func (p scriptParams) text() string { return strings.ReplaceAll(p.Script, "\r\n", "\n") }

// describe writes what DolphinScheduler holds of a task.
func (s *step) describe() string {
	lines := []string{fmt.Sprintf("%s task %s", s.Type, s.Code)}
	script, _ := paramsOf[scriptParams](s.taskDefinition)
	if s.Type != shellType && s.Type != pythonType || script.Script == "" {
		return strings.Join(append(lines, workflow.Outline("", s.paramsText())...), "\n")
	}
	for _, p := range s.locals {
		lines = append(lines, workflow.OutlineField(p.Name, fmt.Sprint(p.Value)))
	}
	for _, r := range script.Resources {
		lines = append(lines, "resource: "+cmp.Or(r.path(), string(r.ID)))
	}
	return strings.Join(append(lines, script.text()), "\n")
}

// checkResources refuses a text that may need one. Python names a module without its extension.
func (s *step) checkResources(resources []resource, text string) error {
	for _, r := range resources {
		name := path.Base(r.path())
		if r.path() == "" || strings.Contains(text, strings.TrimSuffix(name, path.Ext(name))) || strings.Contains(text, "*") {
			return errResources.With(cmp.Or(r.path(), string(r.ID)))
		}
		s.task.Differs(differsResources, name)
	}
	return nil
}

// environmentCode is the task's own, or else its schedule's.
func (s *step) environmentCode() code {
	if namesOne(s.EnvironmentCode) {
		return s.EnvironmentCode
	}
	return s.in.root.runSettings().EnvironmentCode
}

func (s *step) leaveOutEnvironment() {
	if namesOne(s.environmentCode()) {
		s.task.Differs(differsEnvironment)
	}
}

func (s *step) runAsTenant() {
	if tenant := cmp.Or(s.in.root.runSettings().TenantCode, s.in.root.TenantCode); tenant != defaultName {
		s.task.RunAs = tenant
	}
}

func (c *converter) addShell(s *step) error {
	params, err := paramsOf[scriptParams](s.taskDefinition)
	if err != nil {
		return err
	}
	script := s.values.fill(params.text())
	if !strings.HasPrefix(script, "#!") {
		script = workflow.Bash(script)
	}
	firstLine, rest, _ := strings.Cut(script, "\n")
	if environment, isKnown := c.environments[s.environmentCode()]; isKnown && strings.Contains(firstLine, "sh") {
		environment = strings.TrimSpace(strings.ReplaceAll(environment, "\r\n", "\n"))
		s.values.accepts(environment)
		script = firstLine + "\n" + environment + "\n\n" + rest
	} else {
		s.leaveOutEnvironment()
	}
	s.task.Shell = script
	s.runAsTenant()
	return s.checkResources(params.Resources, params.Script)
}

func (c *converter) addPython(s *step) error {
	params, err := paramsOf[scriptParams](s.taskDefinition)
	if err != nil {
		return err
	}
	s.task.Shell = "#!/usr/bin/env python3\n" + s.values.fill(params.text())
	s.leaveOutEnvironment()
	s.runAsTenant()
	return s.checkResources(params.Resources, params.Script)
}

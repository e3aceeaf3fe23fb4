package apitypes

import (
	"fmt"

	"taierd/internal/task"
	"taierd/internal/words"
)

// StoredTeam is a team and its load. Other teams see only its name, what it owns, and its max_running.
type StoredTeam struct {
	task.Team
	Tasks   int  `json:"tasks" doc:"How many it has."`
	Running int  `json:"running" doc:"How many of its jobs count for max_running now."`
	Outline bool `json:"outline,omitempty" doc:"It is not the caller's, so what it has been given is left out."`
}

// TeamTask is a task with its team.
type TeamTask struct {
	Task string        `json:"task"`
	Team task.TeamName `json:"team,omitempty"`
}

func (t TeamTask) String() string {
	if t.Team == "" {
		return t.Task + " (no team)"
	}
	return fmt.Sprintf("%s (team %s)", t.Task, t.Team)
}

// OtherTasks are those that an action came to, and left out since they are not the caller's.
type OtherTasks []TeamTask

// Warnings says so, if there are any.
func (tasks OtherTasks) Warnings() []string {
	if len(tasks) == 0 {
		return nil
	}
	names := make([]string, len(tasks))
	for i, t := range tasks {
		names[i] = t.String()
	}
	return []string{"left out, since they are not yours, or lie only below tasks that are not: " + words.List(names, 20)}
}

// TeamChange is what an apply does to a team.
type TeamChange struct {
	Name    task.TeamName     `json:"name"`
	Action  TaskAction        `json:"action" enum:"add,change,remove"`
	Changes []task.Difference `json:"changes"`
}

// Move is a task that gets another team, with its history.
type Move struct {
	Task string        `json:"task"`
	From task.TeamName `json:"from,omitempty"`
	To   task.TeamName `json:"to,omitempty"`
}

// AffectedTask is another team's task that an apply bears on.
type AffectedTask struct {
	TeamTask
	Because string `json:"because"`
}

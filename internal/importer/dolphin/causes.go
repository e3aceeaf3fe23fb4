package dolphin

import "taierd/internal/importer/workflow"

// How an imported task may differ.
const (
	differsOffline     workflow.Difference = "its workflow or its schedule is offline, so it is frozen"
	differsClockChange workflow.Difference = "when the clocks skip or repeat its time, it fires once, as early as it can"
	differsDiscard     workflow.Difference = "it is skipped while its own last job runs, and not while any of the last run does"
	differsPreempt     workflow.Difference = "a new run waits for the last one, and does not stop it"
	differsEndsRun     workflow.Difference = "its failure does not stop the tasks that run beside it"
	differsAlerts      workflow.Difference = "its alerts are left out; give it alerts"
	differsSlowAlert   workflow.Difference = "nobody is told when it is slow; give it a deadline"
	differsWorkers     workflow.Difference = "any node may run it, and not only those of its worker group"
	differsLimits      workflow.Difference = "its limits on CPU and memory are left out; a container can set them"
	differsCache       workflow.Difference = "it runs each time, and takes no result from a cache"
	differsDisabled    workflow.Difference = "it is disabled, so it is virtual"
	differsCall        workflow.Difference = "the retries, timeout and task group of its call to a sub-workflow are left out"
	differsEnvironment workflow.Difference = "its environment is left out; give it env"
	differsResources   workflow.Difference = "its resource files, which its text does not name, are left out"
	differsSparkApp    workflow.Difference = "its application is a resource file, which Spark must be able to read at that path"
	differsMail        workflow.Difference = "the rows of its query are not mailed"

	differsBranch        workflow.Difference = "its condition counts a blocked parent as failed"
	differsSuccessBranch workflow.Difference = "it is on a branch for success, so a failure blocks it and does not skip it"
	differsJoin          workflow.Difference = "it joins the branches of a condition, and does not run after the one for a failure"

	differsMoreJobs workflow.Difference = "it also waits for earlier jobs of its parent, where only the last of each day or hour counted"
	differsChain    workflow.Difference = "it waits for the earlier days through its own previous job, also across a new week or month"
)

// Why a task may need a person.
var (
	errType      = workflow.Obstacle{Advice: "write a body that does the same"}
	errResources = workflow.Obstacle{
		Cause:  "it uses resource files",
		Advice: "put them beside the task file, name them in files, and write its body",
	}
	errDate      = workflow.Obstacle{Cause: "taierd has no date expression for one of its own", Advice: "write its body with params"}
	errParameter = workflow.Obstacle{Cause: "it uses a parameter that has no known value", Advice: "write its body with params or vars"}
	errPassed    = workflow.Obstacle{
		Cause:  "it takes a value from another task",
		Advice: "have the parent publish results, and read them as vars",
	}
	errBinding = workflow.Obstacle{Cause: "a parameter of its SQL cannot be written as it was bound", Advice: "write its sql with params"}

	errSwitch = workflow.Obstacle{
		Cause:  "it chooses a branch by an expression",
		Advice: "give each branch a check that ends with skip_on_exit_code",
	}
	errCondition = workflow.Obstacle{
		Cause:  "its condition is neither that all have succeeded nor that one has failed",
		Advice: "choose the rules in the depends of its branches, and make it virtual",
	}
	errJoin = workflow.Obstacle{
		Cause:  "it joins branches that may all be skipped",
		Advice: "choose the rules in its depends, and write its body",
	}

	errNoChild  = workflow.Obstacle{Cause: "its sub-workflow is not in the import", Advice: "import both together, or from the database"}
	errNesting  = workflow.Obstacle{Cause: "its sub-workflow calls itself, or makes too many tasks", Advice: "write those tasks"}
	errNoTarget = workflow.Obstacle{
		Cause:  "it waits for a task that is not in the import",
		Advice: "depend on that task, or wait for it with a sql condition on DolphinScheduler's database",
	}
	errManyTargets = workflow.Obstacle{Cause: "it waits for a workflow that several schedules start", Advice: "choose one in its depends"}
	errAnyOf       = workflow.Obstacle{
		Cause:  "it waits for any one of several tasks",
		Advice: "choose those in its depends, and make it virtual",
	}

	errSchedule = workflow.Obstacle{
		Cause:  "it stands for a schedule that taierd cannot follow",
		Advice: "give it the workflow's schedule, and make it virtual",
	}
)

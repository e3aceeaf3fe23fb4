package airflow

import "taierd/internal/importer/workflow"

// How an imported task may differ.
const (
	differsPaused      workflow.Difference = "its DAG is paused, so it is frozen"
	differsOnce        workflow.Difference = "its DAG ran once, so it has no schedule"
	differsPhase       workflow.Difference = "Airflow counts its interval from its last run, and taierd from a fixed time"
	differsSeconds     workflow.Difference = "its times are cut to whole minutes"
	differsClockChange workflow.Difference = "when the clocks skip or repeat its time, it fires up to an hour earlier than it did"
	differsDAGLimit    workflow.Difference = "its DAG's limit is left out; a queue can set one"
	differsDAGTimeout  workflow.Difference = "nothing ends a whole run that is slow or has failed; give its tasks a timeout, or a deadline"
	differsCallback    workflow.Difference = "its callbacks and its mail are left out; give it alerts"
	differsBackoff     workflow.Difference = "its retry delay does not grow"
	differsSlots       workflow.Difference = "it takes one slot of its pool, and not several"
	differsWorkers     workflow.Difference = "any node may run it, and not only those of its executor's queue or config"
	differsPriority    workflow.Difference = "its priority is its own, and does not pass to the tasks above or below it"
	differsAllSkipped  workflow.Difference = "it also runs if all of its parents were skipped"
	differsWaitsForAll workflow.Difference = "it waits until all of its parents have ended"
	differsTeardown    workflow.Difference = "it also runs if its setup has failed"
	differsEnv         workflow.Difference = "its env is added to the usual variables, which it may have replaced"
	differsDatetime    workflow.Difference = "a whole time is written with a space, as by pendulum 3; pendulum 2 wrote a T"
	differsParams      workflow.Difference = "a run by hand cannot override its params; make them vars for that"

	differsByAsset    workflow.Difference = "it runs once after each scheduled job of its assets' producers, and has the dates of that time"
	differsOnlyByTime workflow.Difference = "it runs only by its timetable, and not also when its assets are updated"

	// These are for what only the export script can tell.
	differsUnknownConnection workflow.Difference = "Airflow does not store its connection, so it names one of its own"
	differsUnknownWait       workflow.Difference = "Airflow does not store its poke_interval, timeout, soft_fail or checks, " +
		"so it has their defaults"
	differsUnknownDelta workflow.Difference = "Airflow does not store its execution_delta or its states, " +
		"so it waits for the latest job to succeed"
	differsUnknownEntrypoint workflow.Difference = "its command runs without the image's entrypoint"
	differsUnknownPod        workflow.Difference = "its service account, volumes, secrets and the like must come from its connection"
	differsUnknownSpark      workflow.Difference = "Airflow does not store its executors' sizes, so Spark's own settings count"

	differsNoTimeout   workflow.Difference = "it waits for its parent with no timeout, and is blocked if that fails"
	differsTruth       workflow.Difference = "its query must give true or a number other than 0, and not just any value"
	differsWildcard    workflow.Difference = "a * in its key does not match a /"
	differsFolder      workflow.Difference = "Airflow does not store its base folder, so it starts at /"
	differsMayBeFolder workflow.Difference = "only a file counts, so if its path is a folder, add /* to it"
	differsSignIn      workflow.Difference = "its request lacks the login and the headers of its connection"
)

const useExport = "import from deploy/airflow/export.py, which reads that"

// Why a task may need a person.
var (
	errPython = workflow.Obstacle{Cause: "it calls Python code", Advice: "write a shell body that runs that code"}
	errBranch = workflow.Obstacle{
		Cause:  "it chooses a branch in Python",
		Advice: "give each branch a check that ends with skip_on_exit_code",
	}
	errOperator = workflow.Obstacle{Cause: "taierd has no body for its operator", Advice: "write a body that does the same"}
	errRule     = workflow.Obstacle{Cause: "taierd has no such trigger rule", Advice: "choose the rules in its depends, and write its body"}
	errMapped   = workflow.Obstacle{
		Cause:  "it is mapped over values that come at run time",
		Advice: "write steps, with partitions from a step",
	}
	errTemplate = workflow.Obstacle{Cause: "its template has more than dates and params", Advice: "write its body with params or vars"}
	errXCom     = workflow.Obstacle{Cause: "it uses XCom", Advice: "have the parent publish results, and read them as vars"}
	errConf     = workflow.Obstacle{Cause: "it reads the conf of its run", Advice: "declare those values as vars"}
	errOwnDates = workflow.Obstacle{Cause: "it starts or ends apart from its DAG", Advice: "give it a start or an end, and write its body"}

	errTruncated = workflow.Obstacle{
		Cause:  "Airflow has cut its text short",
		Advice: "raise core.max_templated_field_length and run `airflow dags reserialize`, or " + useExport,
	}
	errNoProgram      = workflow.Obstacle{Cause: "it runs its image's entrypoint", Advice: "write image, and that program as command"}
	errUnknownRequest = workflow.Obstacle{
		Cause: "Airflow does not store its host and its method; write them, or " + useExport, BodyFails: true,
	}
	errUnknownClass = workflow.Obstacle{Cause: "Airflow does not store its main class; write that, or " + useExport, BodyFails: true}

	errNoTarget = workflow.Obstacle{
		Cause:  "it waits for a task that is not in the import",
		Advice: "depend on that task, or wait for it with a sql condition on Airflow's database",
	}

	errTimetable = workflow.Obstacle{
		Cause:  "it stands for a timetable that taierd cannot follow",
		Advice: "give it the DAG's schedule, check the dates in params, and make it virtual",
	}
	errAssets = workflow.Obstacle{
		Cause:  "it stands for assets that come at no known time",
		Advice: "give it the schedule by which they are expected, send its events when they come, and take away its shell",
	}
)

"""Write the tasks that Airflow would run between two times, as its own timetables and its own worker give them."""

import json
import sys

import pendulum
from airflow.models.dagbag import DagBag
from airflow.sdk.api.datamodels._generated import DagRun, TIRunContext
from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance
from airflow.timetables.base import TimeRestriction
from airflow.utils.types import DagRunType

TEXT_FIELDS = ["bash_command", "sql", "filepath"]


def runs_of(dag, until):
    restriction = TimeRestriction(earliest=dag.start_date, latest=dag.end_date, catchup=True)
    last = None
    while True:
        run = dag.timetable.next_dagrun_info(last_automated_data_interval=last, restriction=restriction)
        if run is None or run.run_after >= until:
            return
        yield run
        last = run.data_interval


def render(task, run):
    utc = {
        "logical_date": run.logical_date,
        "data_interval_start": run.data_interval.start,
        "data_interval_end": run.data_interval.end,
        "run_after": run.run_after,
        "start_date": run.run_after,
    }
    utc = {name: at.in_timezone("UTC").isoformat() for name, at in utc.items()}  # as they come from the database
    run_id = task.dag.timetable.generate_run_id(
        run_type=DagRunType.SCHEDULED, run_after=run.run_after.in_timezone("UTC"), data_interval=run.data_interval
    )
    dag_run = DagRun(dag_id=task.dag_id, run_id=run_id, run_type="scheduled", state="running", consumed_asset_events=[], **utc)
    instance = RuntimeTaskInstance.model_construct(task=task, task_id=task.task_id, dag_id=task.dag_id, run_id=run_id)
    instance._ti_context_from_server = TIRunContext(dag_run=dag_run, max_tries=0, should_retry=False)
    texts = [getattr(task, field) for field in TEXT_FIELDS if hasattr(task, field)]
    return task.render_template(texts[0], instance.get_template_context()) if texts else ""


def parents_of(task, index, runs):
    own = runs[task.dag_id]
    parents = [(task.dag_id, parent, own[index]) for parent in task.upstream_task_ids]
    if task.depends_on_past:
        parents.append((task.dag_id, task.task_id, own[index - 1]))
    if hasattr(task, "external_dag_id"):
        wanted = task._get_dttm_filter({"logical_date": own[index].logical_date.in_timezone("UTC")})
        matching = [run for run in runs[task.external_dag_id] if run.logical_date in wanted]
        parents += [(task.external_dag_id, task.external_task_id, run) for run in matching]
    return [{"task": f"{dag_id}.{task_id}", "at": run.run_after.isoformat()} for dag_id, task_id, run in parents]


def main(path, *times):
    times = [pendulum.parse(at) for at in times]
    spans = list(zip(times[::2], times[1::2]))
    bag = DagBag(include_examples=False)
    assert not bag.import_errors, bag.import_errors
    runs = {dag_id: list(runs_of(dag, max(times))) for dag_id, dag in bag.dags.items()}
    expected = [
        {
            "task": f"{dag_id}.{task.task_id}",
            "at": run.run_after.isoformat(),
            "parents": parents_of(task, index, runs),
            "text": render(task, run),
        }
        for dag_id, dag in bag.dags.items()
        for index, run in enumerate(runs[dag_id])
        if any(start <= run.run_after < end for start, end in spans)
        for task in dag.tasks
    ]
    with open(path, "w", encoding="utf-8") as file:
        json.dump(expected, file)


main(*sys.argv[1:])

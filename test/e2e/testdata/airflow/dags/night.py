"""DAGs for airflow, whose imports must fire, wait and render as they do."""

from datetime import timedelta

import pendulum
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.sdk import DAG, Asset, Param, TaskGroup
from airflow.timetables.interval import CronDataIntervalTimetable, DeltaDataIntervalTimetable
from airflow.timetables.trigger import CronTriggerTimetable, MultipleCronTriggerTimetable

BERLIN = "Europe/Berlin"

DATES = """echo {{ ds }} {{ ds_nodash }} {{ ts }} {{ ts_nodash }} {{ ts_nodash_with_tz }}
echo '{{ logical_date }}' "{{ data_interval_start }}" {{ data_interval_end.isoformat() }}
echo {{ data_interval_end | ds }} {{ data_interval_start | ts_nodash }} {{ data_interval_end.int_timestamp }}
echo {{ macros.ds_add(ds, -7) }} {{ macros.ds_add(ds, params.days) }} {{ macros.ds_format(ds, "%Y-%m-%d", "%d/%m/%y") }}
echo {{ logical_date.strftime("%Y/%m/%d/%H") }} {{ (data_interval_end - macros.timedelta(hours=3)).strftime("%FT%H") }}
echo {{ ds[:7] }} {{ ds.replace("-", "_") }} {{ logical_date.year }}/{{ logical_date.month }}
echo {{ logical_date.subtract(months=1).start_of("month") | ds }} {{ logical_date.end_of("week").to_date_string() }}
echo {{ data_interval_end.in_timezone("Asia/Shanghai").format("YYYY-MM-DD HH:mm") }} {{ run_id }}
echo {{ params.table }} "{{ params.words }}" {{ dag.dag_id }}.{{ task.task_id }} ${HOME} {% raw %}{{ .Id }}{% endraw %}"""

LOCAL = 'echo {{ data_interval_start.in_timezone("Europe/Berlin").strftime("%Y%m%d %H:%M %z") }}'


def dag(name, schedule, zone=BERLIN, start=(2025, 10, 1), **more):
    params = {"table": "orders", "days": Param(3, type="integer"), "words": "two words"}
    start_date = pendulum.datetime(*start, tz=zone)
    return DAG(name, schedule=schedule, start_date=start_date, catchup=True, params=params, **more)


SCHEDULES = {
    "bare_cron": ("30 4 * * *", BERLIN),
    "hourly": ("@hourly", BERLIN),
    "interval": (CronDataIntervalTimetable("0 4 * * *", BERLIN), BERLIN),
    "interval_hourly": (CronDataIntervalTimetable("15 * * * *", BERLIN), BERLIN),
    "interval_weekdays": (CronDataIntervalTimetable("0 0 * * 1-5", BERLIN), BERLIN),
    "interval_shanghai": (CronDataIntervalTimetable("0 2 * * *", "Asia/Shanghai"), "Asia/Shanghai"),
    "interval_month_end": (CronDataIntervalTimetable("0 22 L * *", "America/New_York"), "America/New_York"),
    "trigger_with_interval": (CronTriggerTimetable("0 6 * * *", timezone="UTC", interval=timedelta(hours=6)), "UTC"),
    "several_crons": (MultipleCronTriggerTimetable("0 5 * * *", "30 14 * * 1", timezone=BERLIN), BERLIN),
    "day_or_weekday": ("0 7 */2 * 1", BERLIN),
    "last_friday": ("0 7 * * 5#4", BERLIN),
    "every_six_hours": (timedelta(hours=6), BERLIN),
    "every_day": (DeltaDataIntervalTimetable(timedelta(days=1)), BERLIN),
    "every_100_minutes": (DeltaDataIntervalTimetable(timedelta(minutes=100)), "UTC"),
}
for name, (schedule, zone) in SCHEDULES.items():
    with dag(name, schedule, zone):
        BashOperator(task_id="dates", bash_command=DATES)
        if zone == BERLIN and not name.startswith("every"):
            BashOperator(task_id="local", bash_command=LOCAL)

with dag("short_life", CronDataIntervalTimetable("0 4 * * *", BERLIN), start=(2025, 10, 23, 12),
         end_date=pendulum.datetime(2026, 3, 25, tz=BERLIN)):
    BashOperator(task_id="dates", bash_command=DATES)

with dag("warehouse", CronDataIntervalTimetable("0 5 * * *", BERLIN), default_args={"owner": "ana", "retries": 2}):
    upstream = ExternalTaskSensor(
        task_id="upstream", external_dag_id="interval", external_task_id="dates", execution_delta=timedelta(hours=1)
    )
    arrived = FileSensor(task_id="arrived", filepath="/data/in/{{ ds_nodash }}/*.csv", poke_interval=30, timeout=7200)
    with TaskGroup("load") as load:
        SQLExecuteQueryOperator(task_id="orders", conn_id="wh", sql="CALL load_{{ params.table }}('{{ ds }}')")
        BashOperator(task_id="long", bash_command="echo {{ ds }} " + "x" * 5000, depends_on_past=True, pool="wh")
    model = PythonOperator(task_id="model", python_callable=print)
    publish = BashOperator(task_id="publish", bash_command="./publish {{ ds }}", skip_on_exit_code=7, outlets=[Asset("sales")])
    clean = BashOperator(task_id="clean", bash_command="rm -r /tmp/{{ ds_nodash }}", trigger_rule="all_done")
    [upstream, arrived] >> load >> model >> publish >> clean

with dag("week_ago", "30 4 * * *", zone="UTC"):
    ExternalTaskSensor(task_id="wait", external_dag_id="daily_utc", external_task_id="last", execution_delta=timedelta(days=7))

with dag("daily_utc", "30 4 * * *", zone="UTC"):
    EmptyOperator(task_id="first") >> EmptyOperator(task_id="last")

# The scheduler runs these by itself, with no worker.
with dag("real_runs", CronDataIntervalTimetable("0 4 * * *", BERLIN), start=(2025, 10, 23),
         end_date=pendulum.datetime(2025, 10, 27, tz=BERLIN), is_paused_upon_creation=False):
    EmptyOperator(task_id="a") >> EmptyOperator(task_id="b") >> EmptyOperator(task_id="c")

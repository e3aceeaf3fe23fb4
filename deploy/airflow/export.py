"""Write Airflow's DAGs as JSON for `taierd import airflow`, with the fields that Airflow does not store.

Run it with Airflow's own Python and settings. It changes nothing in Airflow.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
from datetime import timedelta
from typing import TYPE_CHECKING, Union

# Airflow would cut a longer script short. It reads this setting once, so it comes before the imports.
os.environ["AIRFLOW__CORE__MAX_TEMPLATED_FIELD_LENGTH"] = str(2**30)

from airflow.exceptions import AirflowNotFoundException
from airflow.models import Connection, DagModel, Pool
from airflow.models.dagbag import DagBag
from airflow.serialization.serialized_objects import SerializedDAG
from airflow.utils.session import create_session

if TYPE_CHECKING:
    from airflow.sdk import DAG
    from airflow.sdk.types import Operator

Json = Union[None, bool, int, float, str, list["Json"], dict[str, "Json"]]

CONNECTION_FIELDS = ["conn_id", "postgres_conn_id", "mysql_conn_id", "http_conn_id", "fs_conn_id", "aws_conn_id"]

# The importer reads these. Some versions of an operator have a _ in front.
VALUE_FIELDS = [
    *CONNECTION_FIELDS,
    *["skip_on_exit_code", "append_env", "cwd"],
    *["autocommit", "database", "parameters"],
    *["method"],
    *["poke_interval", "timeout", "soft_fail", "wildcard_match", "execution_delta", "allowed_states"],
    *["entrypoint", "working_dir", "mem_limit", "namespace", "container_resources", "env_vars"],
    *["java_class", "archives", "repositories", "yarn_queue", "total_executor_cores", "executor_cores"],
    *["num_executors", "executor_memory", "driver_memory", "conf"],
]

# Of these, the importer needs to know only whether they are set.
FLAG_FIELDS = [
    *["_pre_execute_hook", "_post_execute_hook", "hook_params"],
    *["response_check", "pagination_function", "extra_options", "request_kwargs"],
    *["recursive", "check_fn", "use_regex", "success", "failure", "fail_on_empty", "retry_exit_code"],
    *["execution_date_fn"],
    *["mounts", "network_mode", "user", "privileged", "env_file", "_private_environment"],
    *["pod_template_file", "pod_template_dict", "full_pod_spec", "init_containers"],
    *["proxy_user", "properties_file", "post_submit_commands"],
]


def as_json(value: object) -> Json:
    """Convert a field. Kubernetes' models become their dicts."""
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, dict):
        return {str(key): as_json(entry) for key, entry in value.items()}
    if isinstance(value, (list, tuple, set, frozenset, range)):
        return [as_json(entry) for entry in value]
    if hasattr(value, "to_dict"):
        return as_json(value.to_dict())
    return str(value)


def missing_fields(task: Operator) -> dict[str, Json]:
    """Return those of an operator. A mapped one has only its partial arguments yet."""
    own = getattr(task, "partial_kwargs", None) or vars(task)
    own = {**{name.lstrip("_"): value for name, value in own.items()}, **own}
    fields = {name: as_json(own[name]) for name in VALUE_FIELDS if name in own}
    fields.update({name: True for name in FLAG_FIELDS if own.get(name)})
    return fields


def describe_connection(conn_id: str) -> Json:
    """Return where a connection leads, without its password."""
    try:
        connection = Connection.get_connection_from_secrets(conn_id)
    except AirflowNotFoundException:
        return {}
    fields = {
        "type": connection.conn_type,
        "host": connection.host,
        "port": connection.port,
        "schema": connection.schema,
        "login": connection.login,
        "path": connection.extra_dejson.get("path"),
        "has_extra": bool(connection.extra_dejson),
    }
    return as_json(fields)


def describe_state(dag: DAG, conn_ids: set[str]) -> Json:
    """Return what Airflow knows of a DAG, and does not serialize."""
    with create_session() as session:
        model = session.get(DagModel, dag.dag_id)
        next_run = model.next_dagrun_create_after if model else None
        return {
            "is_paused": bool(model and model.is_paused),
            "next_run": next_run.isoformat() if next_run else None,
            "pools": as_json({pool.pool: pool.slots for pool in session.query(Pool)}),
            "connections": {conn_id: describe_connection(conn_id) for conn_id in sorted(conn_ids)},
            "own_names": [*(dag.user_defined_macros or {}), *(dag.user_defined_filters or {})],
        }


def export(dag: DAG) -> Json:
    """Return a DAG as Airflow serializes it, with all that is missing there."""
    document = SerializedDAG.to_dict(dag)
    conn_ids: set[str] = set()
    for entry in document["dag"]["tasks"]:
        written = entry.get("__var", entry)
        written.update(missing_fields(dag.get_task(written["task_id"])))
        conn_ids.update(written[name] for name in CONNECTION_FIELDS if isinstance(written.get(name), str))
    document["taierd"] = describe_state(dag, conn_ids)
    exported: Json = document
    return exported


def main() -> int:
    """Write the file, and return 1 if some DAG is not in it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="the JSON file to write; it holds any password that is typed into a DAG")
    parser.add_argument("--dags", metavar="FOLDER", help="the default is Airflow's dags_folder")
    arguments = parser.parse_args()

    bag = DagBag(dag_folder=arguments.dags, include_examples=False)
    documents = [export(bag.dags[dag_id]) for dag_id in sorted(bag.dags)]
    os.umask(0o077)
    with open(arguments.file, "w", encoding="utf-8") as file:
        os.fchmod(file.fileno(), 0o600)  # it may have been there already
        json.dump(documents, file)
    for path, error in bag.import_errors.items():
        print(f"{path} could not be loaded, so its DAGs are left out: {error}", file=sys.stderr)
    print(f"Wrote {len(documents)} DAGs to {arguments.file}.", file=sys.stderr)
    return 1 if bag.import_errors else 0


if __name__ == "__main__":
    sys.exit(main())

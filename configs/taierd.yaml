# The settings of `taierd serve`, with their defaults.
# Each is also a flag (--build-time) and a variable (TAIERD_BUILD_TIME). A flag wins
# over a variable, and that over this file. A relative path starts at this file's folder.

# Task files to apply at start. There are none by default.
tasks: tasks

# The node's id, its admin token and the embedded database.
# The default is .local/state/taierd in the home folder.
#data_dir: /var/lib/taierd

# Your own PostgreSQL, 15 or later, in place of the embedded one.
#database: postgres://taierd@localhost/taierd

#listen: 127.0.0.1:8090
#slots: 32              # commands at once
#timezone: UTC          # the cluster's; fixed at first start
#lease: 60s             # how long the node counts as alive without a sign
#shadow: false          # true runs nothing, to compare with another scheduler; fixed at first start
#tls_cert: server.crt   # PEM files, to serve the API over TLS
#tls_key: server.key

# A cluster: nodes that share a database and a ZooKeeper ensemble.
#zookeeper: zk1:2181,zk2:2181,zk3:2181/taierd
#session_timeout: 10s   # how long a silent master keeps its place
#node: NAME             # the default is the machine's
#queues: []             # the only queues that this node serves; none means all
#labels: []

# Building.
#build_time: "22:00"    # from then on, tomorrow is built
#trigger_interval: 600s # how often the master checks
#outage_days: 7         # older days that were never built are recorded as missed
#build_workers: 4
#build_page: 500        # tasks that a worker takes at once
#build_tries: 5
#build_retry_delay: 200ms
#max_jobs_per_day: 5000000  # an apply that raises a day above this is refused

# Running.
#catchup_grace: 60s     # a job is missed if no node has looked at it this long after it was due
#clock_settle: 5m       # how long a jump of the database's clock must last to be believed
#kill_grace: 10s        # between SIGTERM and SIGKILL
#drain_timeout: 30s     # how long running jobs may go on after SIGTERM
#log_keep_kib: 8192     # of a log's start, and as much of its end
#min_free_mib: 1024     # with less free on the data folder's disk, logs are not stored
#job_user: USER         # who runs the commands that have no run_as; the systemd unit sets TAIERD_JOB_USER, which wins
#pass_env: []           # more of the daemon's variables for commands, such as JAVA_HOME
#secrets:               # for the tasks that name them
#  WAREHOUSE_PASSWORD: {file: warehouse.password}
#  API_KEY: {env: VENDOR_API_KEY}

# Retention, in days before today. 0 keeps all.
#keep_jobs: 90
#keep_logs: 30
#keep_audit: 400
#keep_results: 1100     # the list of purged jobs that did not succeed
#keep_files: 400        # the files of a task's version, from when it was replaced

# Steps.
#outputs_dir: outputs   # the default is in the data folder
#outputs_shared: false  # true if that folder is the same mount on every node
#outputs_keep: 168h     # how long a job that did not succeed keeps its outputs for a rerun

# What bodies run on, and what sensors look into. There are none by default.
# The repository's configs/engines has more examples.
connections:
  scratch: {url: embedded} # a database of its own in the embedded PostgreSQL, for the example tasks
#  containers: {engine: "unix:///run/podman/podman.sock"}
#  cluster: {kubeconfig: kubeconfig, namespace: taierd-jobs}
#  lake: {s3: "s3://landing", region: eu-west-1, access_key_secret: S3_KEY_ID, secret_key_secret: S3_SECRET}
#  warehouse: {url: "postgres://etl@localhost/warehouse", password_secret: WAREHOUSE_PASSWORD}

# Where alerts go. Tasks name channels in their key alerts.
#channels:
#  oncall: {type: slack, url_secret: SLACK_URL}
#cluster_alerts: [oncall]  # those that hear of the master, the nodes and the builds; the default is all
#alert_repeat: 1h       # the least time between two alerts of one cause
#public_url: http://127.0.0.1:8090  # for the links in alerts

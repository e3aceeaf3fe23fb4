# An sql, an http and a spark body of each form. None has a schedule, so try them with taierd run.

defaults:
  owner: examples
  timeout: 1h
  params:
    day: $[yyyy-MM-dd-1]

tasks:
  - name: mark_day
    connection: warehouse
    sql: | # all of it is one transaction
      create table if not exists loaded_days (day date primary key, job bigint);
      delete from loaded_days where day = '${day}';             -- a parameter is pasted in
      insert into loaded_days values ('${day}', ${TAIER_JOB_ID}); -- a variable is bound

  - name: count_by_region
    connection: shop
    steps:
      - name: count
        partitions: [eu, us, apac]
        sql: select count(*) from orders where region = ${TAIER_PARTITION} and day = '${day}'

  - name: ping
    http: {url: "http://127.0.0.1:8090/readyz?day=${day}"}

  - name: spark_query
    connection: local_spark
    spark:
      sql: select '${day}', count(*) from range(1000)

  - name: spark_application
    connection: big_spark
    spark:
      app: /opt/etl/sessions.jar # a path that the workers can read
      class: etl.Sessions
      args: [--day, "${day}"]
      conf: {spark.executor.memory: 4g}

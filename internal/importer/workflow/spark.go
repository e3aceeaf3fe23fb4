package workflow

// SparkSettings are Spark's own, by the options of spark-submit that stand for them, with _ in place of -.
var SparkSettings = map[string]string{
	"files": "spark.files", "py_files": "spark.submit.pyFiles", "archives": "spark.archives", "jars": "spark.jars",
	"driver_class_path": "spark.driver.extraClassPath", "driver_java_options": "spark.driver.extraJavaOptions",
	"packages": "spark.jars.packages", "exclude_packages": "spark.jars.excludes", "repositories": "spark.jars.repositories",
	"keytab": "spark.kerberos.keytab", "principal": "spark.kerberos.principal", "yarn_queue": "spark.yarn.queue",
	"total_executor_cores": "spark.cores.max", "executor_cores": "spark.executor.cores", "num_executors": "spark.executor.instances",
	"executor_memory": "spark.executor.memory", "driver_memory": "spark.driver.memory", "driver_cores": "spark.driver.cores",
}

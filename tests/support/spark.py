"""A local Spark session with Delta, set up for many small tables."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from support.environment import require_program, unavailable

DELTA_JARS = Path(sys.prefix) / "delta-jars"

SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.log.level": "OFF",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # For a few rows, planning and compiling cost far more than they save.
    "spark.sql.shuffle.partitions": "1",
    "spark.default.parallelism": "1",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.artifact.isolation.enabled": "false",
}


def find_home() -> Path:
    package = find_spec("pyspark")
    if package is None or not (DELTA_JARS / "pom.xml").exists():
        unavailable("Spark with Delta (scripts/setup-tool spark)")
    require_program("java")
    return Path(package.origin).parent


def start_session(folder: Path):
    """Starts Spark, with its own files in `folder`."""
    home = find_home()
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_HOME=str(home), SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    own = {
        # Spark's jars come first, as Delta's dependencies include older copies of some.
        "spark.driver.extraClassPath": f"{home}/jars/*:{DELTA_JARS}/*",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.timezone=UTC",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.local.dir": str(folder),
    }
    return SparkSession.builder.master("local[2]").config(map=SETTINGS | own).getOrCreate()

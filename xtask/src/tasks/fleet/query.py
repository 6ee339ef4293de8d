"""Runs a query on a folder of exported Parquet files and prints a JSON list of rows per filter.

Usage: query.py duckdb|spark QUERY.sql FOLDER FILTER...
"""

import json
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

Rows = list[dict[str, object]]


def on_duckdb(query: str, folder: Path, filters: list[str]) -> Iterator[Rows]:
    connection = import_module("duckdb").connect()
    connection.read_parquet(str(folder / "*.parquet")).create_view("files")
    for condition in filters:
        connection.execute(f"CREATE OR REPLACE VIEW fieldprof AS SELECT * FROM files WHERE {condition}")
        result = connection.execute(query)
        names = [column[0] for column in result.description]
        yield [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def on_spark(query: str, folder: Path, filters: list[str]) -> Iterator[Rows]:
    builder = import_module("pyspark.sql").SparkSession.builder.master("local[1]")
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.sql.shuffle.partitions": "2",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    session = builder.config(map=settings).getOrCreate()
    session.sparkContext.setLogLevel("ERROR")
    for condition in filters:
        session.read.parquet(str(folder)).where(condition).createOrReplaceTempView("fieldprof")
        yield [row.asDict() for row in session.sql(query).collect()]
    session.stop()


def main() -> None:
    engine, query, folder, *filters = sys.argv[1:]
    run = {"duckdb": on_duckdb, "spark": on_spark}[engine]
    answers = list(run(Path(query).read_text(encoding="utf-8"), Path(folder), filters))
    # Sums of periods are decimals.
    print(json.dumps(answers, default=int))


if __name__ == "__main__":
    main()

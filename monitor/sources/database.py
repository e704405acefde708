"""Rows from a SQL query, streamed through SQLAlchemy."""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl

from monitor.config import QueryConfig
from monitor.core import periods
from monitor.engines import sql
from monitor.engines.protocol import Engine
from monitor.errors import InputError, import_extra
from monitor.sources import spooling
from monitor.sources.table import ReadHints, Table

_BATCH_ROW_COUNT = 20_000
_PARAMETER = r"(?<![:\w]):(?:period|start|end)\b"
_DATE_PARAMETER = r"(?<![:\w]):(?:start|end)\b"

# The statement that sets the session's time zone, by SQLAlchemy dialect name. Each query has its own connection.
# MySQL knows zone names only if its time zone tables are loaded. Otherwise CONVERT_TZ is NULL, and the zone is kept.
_MYSQL_STATEMENT = "SET time_zone = IF(CONVERT_TZ('2020-01-01', '+00:00', {zone}) IS NULL, @@time_zone, {zone})"
TIMEZONE_STATEMENTS = {
    "databricks": "SET TIME ZONE {zone}",
    "duckdb": "SET TimeZone = {zone}",
    "mariadb": _MYSQL_STATEMENT,
    "mysql": _MYSQL_STATEMENT,
    "oracle": "ALTER SESSION SET TIME_ZONE = {zone}",
    "postgresql": "SELECT set_config('TimeZone', {zone}, true)",
    "redshift": "SET timezone TO {zone}",
    "snowflake": "ALTER SESSION SET TIMEZONE = {zone}",
    "trino": "SET TIME ZONE {zone}",
}

# What to install for a URL's scheme, which is "dialect" or "dialect+driver". Few packages are named like their modules.
_PACKAGES_BY_DIALECT = {
    "awsathena": '"pyathena[sqlalchemy]"',
    "bigquery": "sqlalchemy-bigquery",
    "clickhouse": "clickhouse-sqlalchemy",
    "databricks": "databricks-sqlalchemy",
    "db2": "ibm-db-sa",
    "duckdb": "duckdb-engine",
    "hana": "sqlalchemy-hana hdbcli",
    "hive": '"pyhive[hive,sqlalchemy]"',
    "redshift": "sqlalchemy-redshift",
    "snowflake": "snowflake-sqlalchemy",
    "teradatasql": "teradatasqlalchemy",
    "trino": '"trino[sqlalchemy]"',
}
_SECRET_OPTION = re.compile("pass|pwd|token|secret|key|odbc_connect", re.IGNORECASE)
_PACKAGES_BY_DRIVER = {
    "cx_oracle": "cx-Oracle",
    "mariadbconnector": "mariadb",
    "mysqlconnector": "mysql-connector-python",
    "mysqldb": "mysqlclient",
    "oracledb": "oracledb",
    "pg8000": "pg8000",
    "psycopg": '".[postgresql]"',
    "psycopg2": "psycopg2-binary",
    "pymssql": "pymssql",
    "pymysql": "pymysql",
    "pyodbc": "pyodbc",
}


def is_per_period(config: QueryConfig) -> bool:
    """Return whether the query has a :period, :start or :end parameter."""
    return bool(re.search(_PARAMETER, config.query))


@dataclass(frozen=True)
class QuerySource:
    """A query, with its parameters bound to `period` if that is set."""

    name: str
    config: QueryConfig
    period: str | None = None
    timezone: str | None = None  # of :start and :end; None leaves the database session's own

    @property
    def period_names(self) -> tuple[str, ...]:
        return (self.period,) if self.period else ()

    def get_signature(self) -> None:
        return None

    def compute_sha256(self) -> str:
        """Return an empty string: the hash is of the rows, and is computed when they are staged."""
        return ""

    @contextmanager
    def open(self, engine: Engine, hints: ReadHints) -> Iterator[Table]:
        parameters: dict[str, object] = {}
        if self.period:
            parameters = {
                "period": self.period,
                "start": periods.get_start_date(self.period),
                "end": periods.get_end_date(self.period),
            }
        with spooling.create_spool_directory(engine) as spool_directory:
            with self._connect() as connection:
                self._set_timezone(connection)
                streaming = connection.execution_options(yield_per=_BATCH_ROW_COUNT)
                result = streaming.execute(self._build_statement(), parameters)
                header, head = list(result.keys()), result.fetchmany(_BATCH_ROW_COUNT)
                relation = spooling.spool_rows(
                    spool_directory / "query.csv", itertools.chain(head, result), len(header)
                )
            columns = [
                column if any(isinstance(row[index], str) for row in head) else replace(column, decimal=".")
                for index, column in enumerate(spooling.build_text_columns(header))
            ]
            yield Table(self.name, relation, columns)

    def _set_timezone(self, connection: Any) -> None:
        """Make the database compare :start and :end with a zoned timestamp as midnight in `timezone`.

        They are still bound as dates, so a comparison with a date or a naive timestamp is unaffected.
        """
        statement = TIMEZONE_STATEMENTS.get(connection.dialect.name)
        if statement and self.timezone and re.search(_DATE_PARAMETER, self.config.query):
            # Most SET statements take no bind parameters. The config accepts only IANA names as `timezone`.
            connection.exec_driver_sql(statement.format(zone=sql.quote_string(self.timezone)))

    def _build_statement(self) -> Any:
        # SQLAlchemy does not recognize a parameter that is followed by PostgreSQL's cast, as in :start::date.
        return import_extra("sqlalchemy", "sql").text(re.sub(rf"({_PARAMETER})::", r"(\1)::", self.config.query))

    @contextmanager
    def _connect(self) -> Iterator[Any]:
        sqlalchemy, variable = import_extra("sqlalchemy", "sql", self.name), self.config.url_env
        if not os.environ.get(variable):
            raise InputError(
                self.name, f"the environment variable {variable} is not set", "Put the database's URL in it."
            )
        try:
            database = sqlalchemy.create_engine(os.environ[variable], poolclass=sqlalchemy.NullPool)
        except (ImportError, sqlalchemy.exc.NoSuchModuleError) as error:
            scheme = sqlalchemy.make_url(os.environ[variable]).drivername
            raise InputError(self.name, f"no driver for {scheme}:// is installed", _suggest_package(scheme)) from error
        except (sqlalchemy.exc.ArgumentError, ValueError):
            # Not chained, and not quoted: the URL holds a password.
            hint = "It should look like postgresql+psycopg://user:password@host/database."
            raise InputError(self.name, f"{variable} does not hold a database URL", hint) from None
        try:
            with database.connect() as connection:
                yield connection
        except sqlalchemy.exc.SQLAlchemyError as error:
            cause = str(getattr(error, "orig", None) or error).strip().splitlines()[0]
            options = parse_qsl(os.environ[variable].partition("?")[2])
            secrets = (value for key, value in options if _SECRET_OPTION.search(key))
            for secret in filter(None, (database.url.password, *secrets)):
                cause = cause.replace(secret, "***")
            hint = f"Check the query, the database and {variable}."
            raise InputError(self.name, "the query failed", hint, details=f"The database said: {cause}") from None


def _suggest_package(scheme: str) -> str:
    """Return the hint for a URL whose dialect or driver cannot be imported."""
    sqlalchemy = import_extra("sqlalchemy", "sql")
    try:
        # The dialect knows its default driver, which depends on SQLAlchemy's version.
        package = _PACKAGES_BY_DRIVER.get(sqlalchemy.make_url(f"{scheme}://").get_driver_name())
    except (ImportError, sqlalchemy.exc.NoSuchModuleError):
        package = None
    if scheme.partition("+")[0] == "postgres":
        return "Start the URL with postgresql+psycopg://."
    if package := package or _PACKAGES_BY_DIALECT.get(scheme.partition("+")[0]):
        return f"Run: pip install {package}"
    return "Correct the start of the URL, or install the database's SQLAlchemy dialect and driver."

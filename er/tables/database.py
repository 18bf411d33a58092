"""Tables in a database, through SQLAlchemy. No message shows a password."""

import getpass
import os
import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from er.errors import UserError, import_extra
from er.tables import limits
from er.tables.frames import as_text, value_as_text
from er.tables.table import Table

ROWS_AT_ONCE = 50_000
_DTYPES: dict[type, pl.DataType] = {int: pl.Int64(), float: pl.Float64(), bool: pl.Boolean(), date: pl.Date()}
_URL_FORM = "postgresql://user@host/database?table=name"
TLS_VARIABLES = {
    "sslmode": "PGSSLMODE",
    "sslrootcert": "PGSSLROOTCERT",
    "sslcert": "PGSSLCERT",
    "sslkey": "PGSSLKEY",
    "sslcrl": "PGSSLCRL",
    "sslcrldir": "PGSSLCRLDIR",
    "ssl_min_protocol_version": "PGSSLMINPROTOCOLVERSION",
}
_OPTIONAL_MODES = ("allow", "prefer")
_MODES = ("disable", *_OPTIONAL_MODES, "require", "verify-ca", "verify-full")
_USUAL_FILES = {
    "sslrootcert": "root.crt",
    "sslcrl": "root.crl",
    "sslcert": "postgresql.crt",
    "sslkey": "postgresql.key",
}
# Older versions are refused by Python itself.
_VERSIONS = dict.fromkeys(("tlsv1", "tlsv1.1", "tlsv1.2"), ssl.TLSVersion.TLSv1_2) | {"tlsv1.3": ssl.TLSVersion.TLSv1_3}


@dataclass(frozen=True)
class DatabaseTable:
    url: sa.URL = field(repr=False)
    table: str
    schema: str | None = None

    def __str__(self) -> str:
        server = sa.URL.create(self.url.get_backend_name(), None, None, self.url.host, self.url.port, self.url.database)
        return f"{server}?table={'.'.join(filter(None, (self.schema, self.table)))}"

    @property
    def file(self) -> Path | None:
        return Path(self.url.database or "") if self.url.get_backend_name() == "sqlite" else None

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """One transaction, which sees one state of the database. Its errors become a UserError."""
        try:
            with _engine(self.url).begin() as connection:
                if connection.dialect.name == "postgresql":
                    connection.exec_driver_sql("SET DateStyle = ISO")
                    # A timestamptz stores no zone. Its local time is the one that psql would show.
                    if zone := os.environ.get("PGTZ"):
                        connection.execute(sa.select(sa.func.set_config("TimeZone", zone, False)))
                yield connection
        except sa.exc.SQLAlchemyError as error:
            cause = getattr(error, "orig", None) or error
            said = cause.args[0]["M"] if cause.args and isinstance(cause.args[0], dict) else str(cause)
            for secret in filter(None, (self.url.password, self.url.query.get("password"))):
                said = said.replace(str(secret), "***")
            raise UserError(f"{self}: {said.rstrip('.')}.") from None

    def sql_name(self, connection: sa.Connection) -> str:
        return ".".join(quoted(part, connection.dialect) for part in (self.schema, self.table) if part)

    def columns(self, connection: sa.Connection) -> dict[str, pl.DataType]:
        inspector = sa.inspect(connection)
        if not inspector.has_table(self.table, self.schema):
            found = inspector.get_table_names(self.schema) + inspector.get_view_names(self.schema)
            raise UserError(f"{self}: there is no such table. Found: {', '.join(sorted(found)) or 'none'}.")
        # SQLite holds any value in any column, whatever type was declared.
        is_typed = connection.dialect.name != "sqlite"
        described = inspector.get_columns(self.table, self.schema)
        return {column["name"]: _dtype(column["type"]) if is_typed else pl.String() for column in described}

    def rows(self, connection: sa.Connection) -> Iterator[pl.DataFrame]:
        columns = self.columns(connection)
        names = ", ".join(quoted(name, connection.dialect) for name in columns)
        return stream(connection, f"SELECT {names} FROM {self.sql_name(connection)}", columns)


def database_table(address: str, table: str | None = None, schema: str | None = None) -> DatabaseTable:
    """The table that a URL names with `?table=`. `${NAME}` stands for an environment variable."""
    try:
        url = sa.make_url(address if "://" in address else _expanded(address))
    except UserError:
        raise
    except (sa.exc.ArgumentError, ValueError):
        raise UserError(f"A database URL cannot be read. It must look like {_URL_FORM}.") from None
    if url.host and "@" in f"{url.host}{url.database}":
        raise UserError('A database URL has more than one "@". Put the password in ER_DATABASE_PASSWORD.')
    parts = {name: value for name in ("username", "password", "host", "database") if (value := getattr(url, name))}
    url = url.set(**{name: _expanded(value) for name, value in parts.items()})  # type: ignore[arg-type]
    backend = url.get_backend_name()
    if backend in ("postgres", "postgresql"):
        driver = url.drivername.partition("+")[2] or "pg8000"
        user = url.username or os.environ.get("PGUSER") or getpass.getuser()
        url = url.set(f"postgresql+{driver}", user, url.password or os.environ.get("PGPASSWORD"))
    if backend != "sqlite" and "password" not in parts:
        url = url.set(password=os.environ.get("ER_DATABASE_PASSWORD"))
    table, schema = table or str(url.query.get("table", "")), schema or str(url.query.get("schema", ""))
    if not schema and "." in table:
        schema, _, table = table.partition(".")
    if not table:
        raise UserError(f"The {backend} URL names no table. Inputs are files, or tables such as {_URL_FORM}.")
    return DatabaseTable(url.difference_update_query(["table", "schema"]), table, schema or None)


def read_database(address: str) -> Table:
    source = database_table(address)
    check_exists(source)
    with source.connect() as connection:
        width = len(source.columns(connection))
        height = connection.exec_driver_sql(f"SELECT COUNT(*) FROM {source.sql_name(connection)}").scalar_one()
        limits.check_shape(str(source), height, width)
        return Table(str(source), pl.concat(map(as_text, source.rows(connection))))


def check_exists(source: DatabaseTable) -> None:
    """SQLite would create the file that a mistyped input names."""
    if source.file and not source.file.is_file():
        raise UserError(f"Cannot read {source}: there is no such file.")


def quoted(name: str, dialect: sa.Dialect) -> str:
    # Snowflake and Oracle store in capitals the names that SQLAlchemy shows in lower case.
    stored = dialect.denormalize_name(name) if dialect.requires_name_normalize else name
    return dialect.identifier_preparer.quote_identifier(stored)


def stream(connection: sa.Connection, query: str, columns: dict[str, pl.DataType]) -> Iterator[pl.DataFrame]:
    """A query's rows, a few at a time, from a cursor on the server. The first frame is empty."""
    yield pl.DataFrame(schema=columns)
    with connection.exec_driver_sql(query, execution_options={"stream_results": True}) as result:
        for rows in result.partitions(ROWS_AT_ONCE):
            cells = zip(columns.items(), zip(*rows, strict=True), strict=True)
            yield pl.DataFrame([_series(name, values, dtype) for (name, dtype), values in cells])


def _series(name: str, values: tuple[Any, ...], dtype: pl.DataType) -> pl.Series:
    """Values that the type cannot hold, such as a NaN amount or the date "infinity", become null."""
    if dtype == pl.String or dtype.is_decimal():
        return pl.Series(name, list(map(value_as_text, values)), pl.String).cast(dtype, strict=False)
    if dtype.is_temporal():
        local = (value.replace(tzinfo=None) if isinstance(value, datetime) else value for value in values)
        moments = pl.Series(name, [value if isinstance(value, date) else None for value in local])
        return moments.cast(dtype)
    return pl.Series(name, values, dtype, strict=False)


def _dtype(declared: sa.types.TypeEngine) -> pl.DataType:
    try:
        kind = declared.python_type
    except NotImplementedError:
        return pl.String()
    if kind is Decimal:
        scale = getattr(declared, "scale", None)
        return pl.Decimal(38, 12 if scale is None else scale)
    return pl.Datetime("us") if kind is datetime else _DTYPES.get(kind, pl.String())


def _engine(url: sa.URL) -> sa.Engine:
    options: dict[str, Any] = {"isolation_level": "REPEATABLE READ"} if url.get_backend_name() == "postgresql" else {}
    if url.drivername == "postgresql+pg8000":
        import_extra("pg8000", "sql")
        if unknown := sorted(set(url.query) - {"application_name", "unix_sock", *TLS_VARIABLES}):
            raise UserError(f"A PostgreSQL URL takes table, schema, {', '.join(TLS_VARIABLES)}, but not {unknown[0]}.")
        options["creator"] = partial(_connect_pg8000, url)
    try:
        return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True, **options)
    except (ImportError, sa.exc.NoSuchModuleError):
        raise UserError(f"No SQLAlchemy driver for {url.drivername}:// is installed. Install one with pip.") from None


def _connect_pg8000(url: sa.URL) -> Any:
    import pg8000

    arguments = url.translate_connect_args(username="user") | dict(url.difference_update_query(TLS_VARIABLES).query)
    first, *fallback = _tls_attempts(url.query)
    try:
        return pg8000.connect(**arguments, ssl_context=first)
    except pg8000.InterfaceError as error:
        if fallback and "refuses SSL" in str(error):
            return pg8000.connect(**arguments, ssl_context=fallback[0])
        raise
    except OSError as error:
        cause = getattr(error, "verify_message", None) or error.strerror or error
        raise pg8000.InterfaceError(f"no TLS connection could be made: {cause}") from None


def _expanded(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise UserError(f"A database URL needs the environment variable {found[1]}, which is not set.")
        return os.environ[found[1]]

    return re.sub(r"\$\{(\w+)\}", value, text)


def _tls_attempts(query: Mapping[str, object]) -> list[ssl.SSLContext | bool]:
    """pg8000's `ssl_context` for each way to connect that the settings allow, in order. False is clear text.

    They are read as libpq reads them: from the URL, else from the environment, else from ~/.postgresql.
    """
    given = {name: str(query.get(name) or os.environ.get(variable, "")) for name, variable in TLS_VARIABLES.items()}
    mode = _tls_mode(given)
    # A Unix socket never leaves the machine, and PostgreSQL offers no TLS on it.
    if mode == "disable" or "unix_sock" in query:
        return [False]
    folder = Path(os.environ["APPDATA"], "postgresql") if os.name == "nt" else Path(os.path.expanduser("~/.postgresql"))  # noqa: PTH111 (a user may have no home)
    for setting, name in _USUAL_FILES.items():
        if not given[setting] and os.access(folder / name, os.F_OK):
            given[setting] = str(folder / name)
    context = _tls_context(mode, given)
    return [context, False] if mode in _OPTIONAL_MODES else [context]


def _tls_mode(given: dict[str, str]) -> str:
    for variable in ("PGCHANNELBINDING", "PGGSSENCMODE"):
        if os.environ.get(variable) == "require":
            raise UserError(f"The pg8000 driver cannot obey {variable}=require. Use a postgresql+psycopg:// URL.")
    mode, trusts_system = given["sslmode"], given["sslrootcert"] == "system"
    if not mode and os.environ.get("PGSERVICE"):
        raise UserError("PGSERVICE is set, but its file, which may ask for TLS, is not read. Set PGSSLMODE as well.")
    if not mode and os.environ.get("PGREQUIRESSL", "").startswith("1"):
        mode = "require"
    mode = mode or ("verify-full" if trusts_system else "prefer")
    if mode not in _MODES:
        raise UserError(f'sslmode (or PGSSLMODE) must be one of {", ".join(_MODES)}, not "{mode}".')
    if trusts_system and mode != "verify-full":
        raise UserError(f"sslrootcert=system needs sslmode=verify-full, not {mode}.")
    return mode


def _tls_context(mode: str, given: dict[str, str]) -> ssl.SSLContext:
    context, root = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), given["sslrootcert"]
    if (version := given["ssl_min_protocol_version"].lower() or "tlsv1.2") not in _VERSIONS:
        raise UserError("ssl_min_protocol_version (or PGSSLMINPROTOCOLVERSION) must be TLSv1.2 or TLSv1.3.")
    context.minimum_version = _VERSIONS[version]
    setting = "sslrootcert"
    try:
        if mode in _OPTIONAL_MODES or (mode == "require" and not root):
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif root in ("", "system"):
            # Anyone can get a public authority's certificate for some name, so here the name is always checked.
            context.load_default_certs()
        else:
            context.load_verify_locations(root)
            context.check_hostname = mode == "verify-full"
        if context.verify_mode != ssl.CERT_NONE and (given["sslcrl"] or given["sslcrldir"]):
            setting = "sslcrl" if given["sslcrl"] else "sslcrldir"
            context.load_verify_locations(given["sslcrl"] or None, given["sslcrldir"] or None)
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN
        if given[setting := "sslcert"]:
            context.load_cert_chain(given["sslcert"], given["sslkey"] or None)
    except OSError as error:
        key = ", or its sslkey" if setting == "sslcert" else ""
        raise UserError(f"Cannot read the {setting} file {given[setting]}{key}: {error.strerror}.") from None
    return context

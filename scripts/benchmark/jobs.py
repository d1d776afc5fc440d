"""The jobs that colfs and its peers both do: a path in the tree, and each peer's way to the same text."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PurePath

import polars as pl

from benchmark.data import LINEITEM_ROWS

Plan = Callable[[pl.LazyFrame], pl.LazyFrame]
WC = ("wc", "-l")


@dataclass(frozen=True)
class Job:
    """`sql` is DuckDB's, with `{t}` for the data. ClickHouse runs the same unless it has its own."""

    name: str
    data: str
    path: str
    sql: str
    polars: Plan
    clickhouse: str = ""
    reader: tuple[str, ...] = WC
    escapes: bool = False

    @property
    def format(self) -> str:
        """`values`, `summary`, `tsv`, `csv` or `jsonl`."""
        return PurePath(self.path).name.rpartition(".")[2]

    @property
    def has_header(self) -> bool:
        return self.format in ("tsv", "csv")


def column(name: str, data: str, field: str) -> Job:
    return Job(name, data, f"columns/{field}/values", f'SELECT "{field}" FROM {{t}}', lambda t: t.select(field))


def records(name: str, data: str, file: str) -> Job:
    fields = file.partition(".")[0].replace("all", "*")
    return Job(name, data, f"records/{file}", f"SELECT {fields} FROM {{t}}", lambda t: t.select(fields.split(",")))


def where(name: str, condition: str, test: pl.Expr, file: str) -> Job:
    job = records(name, LINEITEM, file)
    path, sql = f"where/{condition}/{job.path}", f"{job.sql} WHERE {condition}"
    return replace(job, path=path, sql=sql, polars=lambda t: job.polars(t.filter(test)))


def counts(name: str, fields: str) -> Job:
    sql = f"SELECT {fields}, count(*) AS count FROM {{t}} GROUP BY {fields} ORDER BY count DESC"

    def plan(table: pl.LazyFrame) -> pl.LazyFrame:
        return table.group_by(fields.split(",")).len("count").sort("count", descending=True)

    return Job(name, LINEITEM, f"counts/{fields}.tsv", sql, plan)


def summary(name: str, field: str) -> Job:
    """The peers estimate where they can, and draw no histogram. The first four figures are exact."""
    exact = f"SELECT count({field}), min({field}), max({field}), sum({field}), avg({field})"
    quarters, value = [0.25, 0.5, 0.75], pl.col(field)
    duckdb = f"approx_count_distinct({field}), approx_quantile({field}, {quarters}), approx_top_k({field}, 5)"
    clickhouse = f"uniq({field}), quantiles(0.25, 0.5, 0.75)({field}), topK(5)({field})"
    figures = [value.count(), value.min(), value.max(), value.sum(), value.mean()]
    figures += [value.to_physical().approx_n_unique(), value.mode().first(), *map(value.quantile, quarters)]
    return Job(
        name,
        LINEITEM,
        f"columns/{field}/summary",
        f"{exact}, {duckdb} FROM {{t}}",
        lambda t: t.select(figure.alias(str(number)) for number, figure in enumerate(figures)),
        f"{exact}, {clickhouse} FROM {{t}}",
    )


def as_json(value: pl.Expr) -> pl.Expr:
    """Polars encodes only structs, so this wraps the value in one and cuts the wrapper off."""
    return pl.struct(v=value).struct.json_encode().str.slice(len('{"v":')).str.head(-1)


def nested_table(name: str, file: str) -> Job:
    lists = ["Links.Backward", "Links.Forward", "Name"]
    leaves = ["Author.Age", "Author.Home.Country", "Author.Home.Zip"]

    def field(path: str) -> pl.Expr:
        first, *rest = path.split(".")
        value = pl.col(first)
        for step in rest:
            value = value.struct.field(step)
        return (as_json(value) if path in lists else value).alias(path)

    def sql(encode: str) -> str:
        return f"SELECT DocId, {', '.join([*map(encode.format, lists), *leaves])} FROM {{t}}"

    fields = [field(path) for path in ["DocId", *lists, *leaves]]
    duckdb, clickhouse = sql("to_json({})::VARCHAR"), sql("toJSONString({})")
    return Job(name, NESTED, f"records/{file}", duckdb, lambda t: t.select(fields), clickhouse)


def nested_leaf(name: str) -> Job:
    """A line per level entry, so an empty list gives a null."""

    def entries(items: pl.Expr, field: str) -> pl.Expr:
        return items.explode(empty_as_null=True).struct.field(field)

    return Job(
        name,
        NESTED,
        "columns/Name/Language/Code/values",
        "SELECT unnest(if(len(Language) > 0, Language, [NULL])).Code"
        " FROM (SELECT unnest(if(len(Name) > 0, Name, [NULL])).Language AS Language FROM {t})",
        lambda t: t.select(entries(entries(pl.col("Name"), "Language"), "Code")),
        "SELECT code FROM {t} LEFT ARRAY JOIN Name.Language.Code AS codes LEFT ARRAY JOIN codes AS code",
    )


LINEITEM, NESTED, EVENTS = "lineitem-1.parquet", "nested.parquet", "events.parquet"
COMMENTS = column("long text", LINEITEM, "l_comment")
INTEGERS = column("integer", LINEITEM, "l_partkey")
LINEITEM_TSV = records("lineitem TSV", LINEITEM, "all.tsv")

COLUMNS = [
    INTEGERS,
    column("sorted integer", LINEITEM, "l_orderkey"),
    column("decimal", LINEITEM, "l_extendedprice"),
    column("date", LINEITEM, "l_shipdate"),
    column("dictionary text", LINEITEM, "l_shipmode"),
    COMMENTS,
    nested_leaf("nested leaf"),
    column("nullable integer", EVENTS, "nullable"),
    column("random double", EVENTS, "double"),
    column("timestamp", EVENTS, "time"),
    column("boolean", EVENTS, "flag"),
    column("non-ASCII text", EVENTS, "foreign"),
    Job(
        "text with escapes",
        EVENTS,
        "columns/escaped/values",
        r"SELECT escaped.replace('\', '\\').replace(chr(9), '\t').replace(chr(10), '\n') FROM {t}",
        lambda t: t.select(pl.col("escaped").str.replace_many({"\\": r"\\", "\t": r"\t", "\n": r"\n"})),
        "SELECT escaped FROM {t}",
        escapes=True,
    ),
    column("5 KB strings", "articles.parquet", "body"),
]

RECORDS = [
    LINEITEM_TSV,
    records("lineitem CSV", LINEITEM, "all.csv"),
    records("lineitem JSON", LINEITEM, "all.jsonl"),
    nested_table("nested TSV", "all.tsv"),
    nested_table("nested CSV", "all.csv"),
    records("nested JSON", NESTED, "all.jsonl"),
    records("mixed types CSV", EVENTS, "all.csv"),
    records("version 2 pages, zstd, JSON", "events-v2-zstd.parquet", "all.jsonl"),
    records("embeddings JSON", "embeddings.parquet", "all.jsonl"),
    records("maps JSON", "maps.parquet", "all.jsonl"),
    records("one row group TSV", "one-group.parquet", "all.tsv"),
    records("10,000 files TSV", "files-10000", "id,nullable,country.tsv"),
    records("100 rows JSON", "tiny.parquet", "all.jsonl"),
]

READERS = [
    replace(COMMENTS, name="grep on long text", reader=("grep", "-c", "special")),
    replace(INTEGERS, name="mawk on integers", reader=("mawk", "{ sum += $1 } END { print sum }")),
    replace(COMMENTS, name="cat on long text", reader=("cat",)),
]

key = pl.col("l_orderkey")
countries = pl.element().struct.field("Language").list.eval(pl.element().struct.field("Country"))
VIEWS = [
    where("point lookup", "l_orderkey=3000001", key == 3000001, "all.jsonl"),
    where("1% range", "l_orderkey BETWEEN 3000000 AND 3060000", key.is_between(3000000, 3060000), "all.tsv"),
    where(
        "LIKE scan",
        "l_comment LIKE '%special%requests%'",
        pl.col("l_comment").str.contains("special.*requests"),
        "l_orderkey,l_comment.tsv",
    ),
    Job(
        "nested condition",
        NESTED,
        "where/Name.Language.Country=jp/records/DocId.tsv",
        "SELECT DocId FROM {t} WHERE list_contains(flatten([[l.Country FOR l IN n.Language] FOR n IN Name]), 'jp')",
        lambda t: t.filter(pl.col("Name").list.eval(countries.list.contains("jp")).list.any()).select("DocId"),
        "SELECT DocId FROM {t} WHERE arrayExists(countries -> has(countries, 'jp'), Name.Language.Country)",
    ),
    Job(
        "last 10 rows",
        LINEITEM,
        "rows/last-10/records/all.tsv",
        f"SELECT * FROM {{t}} WHERE file_row_number >= {LINEITEM_ROWS - 10}",
        lambda t: t.tail(10),
        f"SELECT * FROM {{t}} WHERE _row_number >= {LINEITEM_ROWS - 10}",
    ),
    counts("counts of one field", "l_shipmode"),
    counts("counts of two fields", "l_returnflag,l_shipdate"),
    counts("counts of 200,000 values", "l_partkey"),
    summary("summary of integers", "l_partkey"),
    summary("summary of decimals", "l_extendedprice"),
]

FORMATS = [
    job
    for label, suffix in [("ORC", "orc"), ("Arrow", "arrow")]
    for job in [
        column(f"{label} integer", f"lineitem.{suffix}", "l_partkey"),
        column(f"{label} long text", f"lineitem.{suffix}", "l_comment"),
        records(f"{label} lineitem TSV", f"lineitem.{suffix}", "all.tsv"),
        records(f"{label} nested JSON", f"nested.{suffix}", "all.jsonl"),
    ]
]

GROUPS = {"columns": COLUMNS, "records": RECORDS, "readers": READERS, "views": VIEWS, "orc-arrow": FORMATS}

"""What old and faulty writers leave, made by rewriting the footers of sound files."""

import base64
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import footers as f
from support.footers import Footer
from support.tables import lines, pairs, records, write


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.parquet"


REQUIRED, OPTIONAL, REPEATED = 0, 1, 2
MAP, MAP_KEY_VALUE, LIST = 1, 2, 3


def group(repetition, name, *fields, annotation=None):
    element = {f.REPETITION: repetition, f.NAME: name.encode(), f.NUM_CHILDREN: len(fields)}
    element |= {f.CONVERTED_TYPE: annotation} if annotation else {}
    return [element, *(inner for field in fields for inner in field)]


def int32(repetition, name):
    return [{1: 1, f.REPETITION: repetition, f.NAME: name.encode()}]


def a_list(inner):
    return group(OPTIONAL, "x", inner, annotation=LIST)


def required(kind, name="n"):
    return pa.field(name, kind, nullable=False)


INTS = pa.list_(required(pa.int32()))
STRUCTS = pa.list_(required(pa.struct([required(pa.int32())])))
PAIRS = pa.list_(required(pa.struct([required(pa.int32(), "k"), pa.field("v", pa.int32())])))
N, KEY, VALUE = int32(REQUIRED, "n"), int32(REQUIRED, "k"), int32(OPTIONAL, "v")
SOME_INTS, SOME_STRUCTS = [[1, 2], [], None], [[{"n": 1}, {"n": 2}], [], None]
SOME_PAIRS, SOME_MAPS = [[{"k": 1, "v": 2}, {"k": 3, "v": None}], [], None], [{"1": 2, "3": None}, {}, None]

# A spelling, a modern type with the same levels, its values, and what they show as if that differs.
SPELLINGS = {
    "bare repeated field": (int32(REPEATED, "x"), required(INTS, "x"), [[1, 2], []], None),
    "bare repeated group": (group(REPEATED, "x", N), required(STRUCTS, "x"), SOME_STRUCTS[:2], None),
    "two levels": (a_list(int32(REPEATED, "element")), INTS, SOME_INTS, None),
    "two levels of two fields": (a_list(group(REPEATED, "element", KEY, VALUE)), PAIRS, SOME_PAIRS, None),
    "Avro's array": (a_list(group(REPEATED, "array", N)), STRUCTS, SOME_STRUCTS, None),
    "Thrift's tuple": (a_list(group(REPEATED, "x_tuple", N)), STRUCTS, SOME_STRUCTS, None),
    "another field's tuple": (a_list(group(REPEATED, "y_tuple", N)), INTS, SOME_INTS, None),
    "Hive's bag": (
        a_list(group(REPEATED, "bag", int32(OPTIONAL, "array_element"))),
        pa.list_(pa.int32()),
        [[1, None], [], None],
        None,
    ),
    "two levels twice": (
        a_list(group(REPEATED, "array", int32(REPEATED, "array"), annotation=LIST)),
        pa.list_(required(INTS)),
        [[[1, 2], []], [], None],
        None,
    ),
    "a repeated field in the element": (
        a_list(group(REPEATED, "list", int32(REPEATED, "n"))),
        pa.list_(required(pa.struct([required(INTS)]))),
        [[{"n": [1, 2]}, {"n": []}], None],
        None,
    ),
    "map with other names": (
        group(OPTIONAL, "x", group(REPEATED, "map", KEY, VALUE, annotation=MAP_KEY_VALUE), annotation=MAP),
        PAIRS,
        SOME_PAIRS,
        SOME_MAPS,
    ),
    "MAP_KEY_VALUE outside": (
        group(OPTIONAL, "x", group(REPEATED, "map", KEY, VALUE), annotation=MAP_KEY_VALUE),
        PAIRS,
        SOME_PAIRS,
        SOME_MAPS,
    ),
    "map with no value": (group(OPTIONAL, "x", group(REPEATED, "kv", KEY), annotation=MAP), INTS, SOME_INTS, None),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_lists_and_maps_in_every_spelling(path, cat, name):
    spelling, kind, values, shown = SPELLINGS[name]
    field = kind if isinstance(kind, pa.Field) else pa.field("x", kind)
    with Footer(write(path, pa.table({"x": values}, pa.schema([field])), store_schema=False)) as footer:
        footer[f.SCHEMA][1:] = spelling
    assert records(cat(path, "records/all.jsonl")) == [{"x": value} for value in shown or values]


def test_variants_inside_a_list_and_a_struct(path, cat):
    def variant(value=None, typed=None):
        return {"metadata": b"\1\0\0", "value": value, "typed_value": typed}

    element = pa.struct([("value", pa.binary()), ("typed_value", pa.int32())])
    fields = [required(pa.binary(), "metadata"), ("value", pa.binary()), ("typed_value", pa.list_(required(element)))]
    kind = pa.list_(pa.struct([("v", pa.struct(fields)), ("n", pa.int32())]))
    array = variant(typed=[{"typed_value": 1}, {"value": b"\x09hi"}, {}])
    stored = [array, None, variant(b"\0"), variant(typed=[]), variant(b"\x04"), array]
    meant = [[1, "hi", None], None, None, [], True, [1, "hi", None]]

    def nest(variants):
        return [[{"v": v, "n": row} for v in variants[: row % 7]] if row % 9 else None for row in range(400)]

    table = {"x": pa.array(nest(stored), kind)}
    with Footer(write(path, table, data_page_size=1, write_batch_size=23, row_group_size=250)) as footer:
        footer.element(b"v")[f.LOGICAL_TYPE] = {16: {}}
    assert records(cat(path, "records/all.jsonl")) == [{"x": items} for items in nest(meant)]
    assert lines(cat(path, "columns/x/v/values"))[4:7] == ['[1,"hi",null]', r"\N", "null"]


def drop_dictionary_offset(footer):
    footer.chunk()[f.DATA_OFFSET] = footer.chunk().pop(f.DICTIONARY_OFFSET)


def zero_dictionary_offset(footer):
    footer.chunk().update({f.DATA_OFFSET: footer.chunk()[f.DICTIONARY_OFFSET], f.DICTIONARY_OFFSET: 0})


def keep_an_earlier_dictionary_offset(footer):
    later = footer.chunk(group=2)
    later.update({f.DATA_OFFSET: later[f.DICTIONARY_OFFSET], f.DICTIONARY_OFFSET: 4})


def leave_the_dictionary_header_out_of_the_data_offset(footer):
    footer.chunk()[f.DATA_OFFSET] -= 13


def count_the_dictionary_among_the_values(footer):
    footer.chunk()[f.NUM_VALUES] += 3


def miscount_the_records(footer):
    footer[f.NUM_ROWS] = 0


def add_a_row_group_with_no_chunks(footer):
    footer[f.ROW_GROUPS].insert(1, {1: [], 2: 0, 3: 0})


def use_an_unknown_logical_type(footer):
    footer.element(b"x")[f.LOGICAL_TYPE] = {2555: {}}


@pytest.mark.parametrize(
    "quirk",
    [
        drop_dictionary_offset,
        zero_dictionary_offset,
        keep_an_earlier_dictionary_offset,
        leave_the_dictionary_header_out_of_the_data_offset,
        count_the_dictionary_among_the_values,
        miscount_the_records,
        add_a_row_group_with_no_chunks,
        use_an_unknown_logical_type,
    ],
)
def test_a_quirk_in_the_footer_changes_nothing(path, cat, quirk):
    values = [n // 3 for n in range(27)]
    with Footer(write(path, {"x": values}, row_group_size=9)) as footer:
        quirk(footer)
    assert cat(path, "count") == "27\n"
    assert lines(cat(path, "columns/x/values")) == [str(n) for n in values]


def test_empty_row_groups_no_rows_and_no_columns(path, cat):
    table = pa.table({"x": [1, 2]})
    with pq.ParquetWriter(path, table.schema) as writer:
        for part in (table[:0], table, table[:0]):
            writer.write_table(part)
    assert cat(path, "records/all.tsv") == "x\n1\n2\n"
    write(path, table[:0])
    assert (cat(path, "count"), cat(path, "records/all.csv"), cat(path, "columns/x/values")) == ("0\n", "x\n", "")
    assert pairs(cat(path, "columns/x/stats"))["min"] == r"\N"
    write(path, {})
    assert (cat(path, "count"), cat(path, "records/all.jsonl")) == ("0\n", "")


def test_lzo_is_refused_by_name(path, colfs):
    with Footer(write(path, {"x": [1]})) as footer:
        footer.chunk()[f.CODEC] = 3
    done = colfs("cat", path, "count")
    assert done.returncode and "LZO" in done.stderr


def int64(number):
    return number.to_bytes(8, "little", signed=True)


NAN = b"\0\0\0\0\0\0\xf8\x7f"
EXACT = {f.MIN_IS_EXACT: True, f.MAX_IS_EXACT: True}
MONEY = pa.array([Decimal("-2.0"), Decimal("-1.0"), Decimal("1.0"), Decimal("2.0")], pa.decimal128(2, 1))
UNSIGNED = pa.array([1, 2, 2**63], pa.uint64())

# A writer, values from the least to the greatest, and statistics that must not be believed.
WRONG_STATISTICS = {
    "signed bytes": (b"parquet-mr version 1.8.1", ["a", "b", "é"], {f.OLD_MIN: b"b", f.OLD_MAX: b"b", **EXACT}),
    "signed integers": (b"parquet-mr version 1.8.1", UNSIGNED, {f.OLD_MIN: int64(2), f.OLD_MAX: int64(2)}),
    "cut without a word": (b"parquet-mr version 1.12.0", ["abc", "xyz"], {f.MIN: b"a", f.MAX: b"y"}),
    "NaN": (b"other", [1.0, 2.0], {f.MIN: NAN, f.MAX: NAN}),
    "crossed": (b"other", [1, 2], {f.MIN: int64(2), f.MAX: int64(1)}),
    "too short": (b"other", [1, 2], {f.MIN: b"\0", f.MAX: b"\7"}),
    "unsigned decimals": (b"Polars", MONEY, {f.MIN: b"\x0a", f.MAX: b"\x14"}),
    "unused categories": (b"DuckDB version v1.5.2", ["b", "c"], {f.MIN: b"a", f.MAX: b"d", **EXACT}),
    "nulls not counted": (b"parquet-cpp-arrow version 5.0.0", [1, None, 2], {f.MIN: int64(1), f.MAX: int64(2)}),
    "nulls counted twice": (b"Polars", [1, None, 2], {f.MIN: int64(1), f.MAX: int64(2), f.NULL_COUNT: 2}),
    "all null, with bounds": (b"other", [1, 2], {f.MIN: int64(1), f.MAX: int64(2), f.NULL_COUNT: 2}),
}


@pytest.mark.parametrize("name", WRONG_STATISTICS)
def test_wrong_statistics_are_not_believed(path, cat, name):
    writer, values, statistics = WRONG_STATISTICS[name]
    with Footer(write(path, {"x": values})) as footer:
        footer[f.CREATED_BY], footer.chunk()[f.STATISTICS] = writer, {f.NULL_COUNT: 0, **statistics}
    shown, stats = lines(cat(path, "columns/x/values")), pairs(cat(path, "columns/x/stats"))
    assert (stats["min"], stats["max"], int(stats["nulls"])) == (shown[0], shown[-1], shown.count(r"\N"))


def test_sound_statistics_spare_the_pages(path, mount):
    mounted = mount(write(path, {"x": [[3, None], [], [1]]}))
    stats = pairs(mounted.read("columns/x/stats"))
    assert [stats[key] for key in ("entries", "nulls", "min", "max")] == ["4", "2", "1", "3"]
    assert mounted.counter("pages_decoded") == 0


def with_metadata(path, columns, metadata, **settings):
    table = pa.table(columns)
    with pq.ParquetWriter(path, table.schema, store_schema=False, **settings) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(metadata)
    return path


def arrow_schema(**types):
    return {"ARROW:schema": base64.b64encode(pa.schema(types).serialize())}


def test_the_arrow_schema_gives_bare_numbers_their_type(path, cat):
    columns = {"d": [86_400_000], "t": [-1], "s": [{"clock": 61}], "renamed": [5]}
    clock = pa.struct([("clock", pa.time64("us"))])
    schema = arrow_schema(d=pa.date64(), t=pa.timestamp("s", "UTC"), s=clock, other=pa.duration("s"))
    shown = lines(cat(with_metadata(path, columns, schema), "records/all.tsv"))
    assert shown[1] == "1970-01-02\t1969-12-31T23:59:59Z\t00:00:00.000061\t5"


@pytest.mark.parametrize("text", ["not base64!", "", "/////3gAAAAQAAAA"])
def test_a_broken_arrow_schema_is_ignored(path, cat, text):
    assert cat(with_metadata(path, {"x": [5]}, {"ARROW:schema": text}), "columns/x/values") == "5\n"


SPARK = "org.apache.spark."
# 1000-01-01 in the Julian calendar.
JULIAN_DAY = (date(1000, 1, 6) - date(1970, 1, 1)).days


@pytest.mark.parametrize(
    ("metadata", "int96", "days"),
    [
        ({}, False, "666"),
        ({SPARK + "version": "3.5.1"}, False, "666"),
        ({SPARK + "version": "2.4.8"}, False, "116"),
        ({SPARK + "version": "3.5.1", SPARK + "legacyDateTime": ""}, False, "116"),
        ({SPARK + "version": "3.0.1"}, True, "611"),
        ({SPARK + "version": "3.5.1", SPARK + "legacyINT96": ""}, True, "611"),
        ({"writer.date.proleptic": "false"}, False, "166"),
    ],
)
def test_the_old_calendar_shows_the_day_that_was_meant(path, cat, metadata, int96, days):
    micros = [JULIAN_DAY * 86_400_000_000, 0]
    columns = {
        "date": pa.array([JULIAN_DAY, 0], pa.date32()),
        "instant": pa.array(micros, pa.timestamp("us", "UTC")),
        "local": pa.array(micros, pa.timestamp("us")),
    }
    with_metadata(path, columns, metadata, use_deprecated_int96_timestamps=int96)
    for name, day in zip(columns, days, strict=True):
        ancient, modern = lines(cat(path, f"columns/{name}/values"))
        assert (ancient[:10], modern[:10]) == (f"1000-01-0{day}", "1970-01-01"), name
        assert pairs(cat(path, f"columns/{name}/stats"))["min"] == ancient


@pytest.mark.parametrize(("zone", "meant"), [("America/Los_Angeles", "07:52:58"), ("GMT-8", "08:00:00")])
def test_the_old_calendar_in_the_writers_zone(path, cat, zone, meant):
    midnight = pa.array([(JULIAN_DAY * 24 + 8) * 3_600_000], pa.timestamp("ms", "UTC"))
    metadata = {SPARK + "version": "3.5.1", SPARK + "legacyDateTime": "", SPARK + "timeZone": zone}
    assert cat(with_metadata(path, {"t": midnight}, metadata), "columns/t/values") == f"1000-01-01T{meant}.000Z\n"

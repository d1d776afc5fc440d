"""The public Parquet files on which pyarrow is no authority, and those that come with their own answers."""

import csv
import errno
import io
import json
import re
import subprocess
from decimal import Decimal

import duckdb
import pytest

from harness.mount import COLFS
from support.tables import lines, pairs, records


@pytest.fixture
def parquet(corpus):
    return corpus / "parquet"


@pytest.mark.parametrize(
    "name", ["binary_packed", "byte_array", "encoding_optional_column", "encoding_required_column"]
)
def test_delta_encodings_give_the_expected_csv(parquet, cat, name):
    shown = csv.reader(io.StringIO(cat(parquet / f"delta_{name}.parquet", "records/all.csv")))
    expected = csv.reader(io.StringIO((parquet / f"delta_{name}_expect.csv").read_text()))
    assert list(shown)[1:] == list(expected)[1:]


@pytest.mark.parametrize("name", ["datapage_v1", "rle-dict-uncompressed"])
def test_a_wrong_checksum_is_an_error(parquet, mount, name):
    mounted = mount(parquet / f"{name}-corrupt-checksum.parquet")
    with pytest.raises(OSError) as failure:
        mounted.read("records/all.tsv")
    assert failure.value.errno == errno.EIO
    assert "checksum" in mounted.errors()


@pytest.mark.parametrize("name", ["uniform_encryption", "encrypt_columns_plaintext_footer"])
def test_an_encrypted_file_is_refused(parquet, colfs, name):
    done = colfs("cat", parquet / f"{name}.parquet.encrypted", "count")
    assert done.returncode and "is encrypted" in done.stderr


def test_int96_covers_sparks_whole_range(parquet, cat):
    assert lines(cat(parquet / "int96_from_spark.parquet", "columns/a/values")) == [
        "2024-01-01T20:34:56.123456000",
        "2024-01-01T01:00:00.000000000",
        "9999-12-31T03:00:00.000000000",
        "2024-12-30T23:00:00.000000000",
        r"\N",
        "+290000-12-30T23:00:00.000000000",
    ]


def test_a_map_may_have_an_optional_key(parquet, cat):
    shown = records(cat(parquet / "incorrect_map_schema.parquet", "records/all.jsonl"))
    assert shown == [{"my_map": {"parent": "another", "name": "report"}}]


def test_row_groups_overrule_the_footers_count(parquet, cat):
    source = parquet / "repeated_no_annotation.parquet"
    shown = records(cat(source, "records/all.jsonl"))
    assert cat(source, "count") == "6\n" and [record["id"] for record in shown] == [1, 2, 3, 4, 5, 6]
    assert [record["phoneNumbers"] for record in shown[1:4]] == [
        None,
        {"phone": []},
        {"phone": [{"number": 5555555555, "kind": None}]},
    ]


@pytest.mark.timeout(600)
def test_keys_of_a_gibibyte(parquet):
    command = [COLFS, "cat", parquet / "large_string_map.brotli.parquet", "columns/arr/key/values"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as reader:
        counts = subprocess.run(["wc", "-lc"], stdin=reader.stdout, capture_output=True).stdout
    assert reader.returncode == 0 and list(map(int, counts.split())) == [2, 2 * (2**30 + 1)]


def test_a_truncated_bound_is_not_the_extreme(parquet, cat):
    source = parquet / "binary_truncated_min_max.parquet"
    values = lines(cat(source, "columns/utf8_full_truncation/values"))
    stats = pairs(cat(source, "columns/utf8_full_truncation/stats"))
    assert (stats["min"], stats["max"]) == (min(values), max(values))


@pytest.mark.parametrize("name", ["geospatial", "geospatial-with-nan"])
def test_geometry_is_the_text_stored_beside_it(parquet, cat, name):
    shown = records(cat(parquet / f"geospatial/{name}.parquet", "records/wkt,geometry.jsonl"))
    assert shown
    for record in shown:
        assert record["geometry"] == (record["wkt"] and record["wkt"].replace("nan", "NaN"))


def test_every_spatial_file_agrees_with_duckdb(parquet, cat):
    def tokens(text):
        return [word if word.isalpha() else float(word) for word in re.findall(r"[^\s(),]+", text)]

    sources = [*parquet.glob("geospatial/crs-*"), *parquet.glob("geospatial/geography-*")]
    assert sources
    for source in sources:
        name = "geography" if source.stem == "crs-geography" else "geometry"
        expected = duckdb.sql(f"select {name}::varchar from '{source}'").fetchall()
        shown = lines(cat(source, f"columns/{name}/values"))
        assert [tokens(text) for text in shown] == [tokens(text) for (text,) in expected], source


def described_as_json(description):
    """The JSON for a Variant as cases.json describes it."""

    def primitive(match):
        kind, value = match.groups()
        if kind.startswith(("NULL", "BOOLEAN", "INT", "FLOAT", "DOUBLE", "DECIMAL")):
            return value
        if kind == "BINARY":
            return json.dumps(bytes.fromhex(value).decode().encode("unicode_escape").decode())
        return json.dumps(value.replace("+00:00", "Z"))

    text = re.sub(r"Variant\(metadata=VariantMetadata\(dict=\{.*?\}\), value=", "", description)
    text = re.sub(r"(\w+): ", r'"\1": ', text)
    text = re.sub(r"Variant\(type=(\w+), value=(.*?)\)", primitive, text)
    return re.sub(r"VariantArray\(|VariantObject\(fields=|\)", "", text)


def test_shredded_variant_cases(parquet, colfs):
    def parsed(text):
        return json.loads(text, parse_float=lambda digits: Decimal(digits).as_tuple(), object_pairs_hook=tuple)

    folder = parquet / "shredded_variant"
    cases = [case for case in json.loads((folder / "cases.json").read_text()) if "parquet_file" in case]
    assert len(cases) > 130
    for case in cases:
        done = colfs("cat", folder / case["parquet_file"], "records/var.jsonl")
        if "error_message" in case:
            assert done.returncode and "invalid Variant" in done.stderr, case
            assert colfs("cat", folder / case["parquet_file"], "columns/id/values").returncode == 0
        else:
            expected = parsed(described_as_json(case.get("variants") or f"[{case['variant']}]"))
            assert [parsed(line)[0][1] for line in lines(done.stdout)] == expected, (case, done.stderr)

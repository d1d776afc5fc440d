"""Seeded tables of any length, built without a loop over records."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

COUNTRIES = ["us", "gb", "de", "fr", "jp", "br", "in", "cn", "za", "mx", "se", "nz"]
LANGUAGES = ["en", "en-us", "en-gb", "de", "fr", "ja", "pt-br", "hi", "zh-hans", "es"]
PLAIN_WORDS = ["the", "quiet", "river", "carries", "seven", "ledgers", "under", "a", "northern", "bridge", "at", "dawn"]
ESCAPED_WORDS = [*PLAIN_WORDS, "tab\there", "line\nbreak", "C:\\temp", '"quoted"', "one,two"]
FOREIGN_WORDS = ["naïve", "größe", "данные", "столбец", "東京都", "데이터", "γραμμή", "🙂", "plain", "señor"]


class Columns:
    """Random columns. `nulls` is the share of values that are null."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def with_nulls(self, values: pa.Array, nulls: float) -> pa.Array:
        return pc.if_else(self.random.random(len(values)) < nulls, pa.scalar(None, values.type), values)

    def integers(self, count: int, below: int, nulls: float = 0) -> pa.Array:
        return self.with_nulls(pa.array(self.random.integers(0, below, count)), nulls)

    def choices(self, count: int, words: Sequence[str], nulls: float = 0) -> pa.Array:
        return pa.array(words).take(self.integers(count, len(words), nulls))

    def offsets(self, count: int, shortest: int, longest: int) -> tuple[pa.Array, int]:
        """The offsets of `count` lists, and how many items they hold."""
        ends = self.random.integers(shortest, longest + 1, count).cumsum()
        return pa.array(np.concatenate([[0], ends]), pa.int32()), int(ends[-1])

    def integer_lists(self, count: int, longest: int) -> pa.Array:
        offsets, items = self.offsets(count, 0, longest)
        return pa.ListArray.from_arrays(offsets, self.integers(items, 10**7))

    def sentences(self, count: int, words: Sequence[str], shortest: int, longest: int) -> pa.Array:
        offsets, items = self.offsets(count, shortest, longest)
        return pc.binary_join(pa.ListArray.from_arrays(offsets, self.choices(items, words)), " ")


def struct(**fields: pa.Array) -> pa.Array:
    return pa.StructArray.from_arrays(list(fields.values()), list(fields))


def documents(count: int) -> pa.Table:
    """The Dremel paper's schema and a nested struct. Only leaves are null, since ClickHouse has no null list."""
    make = Columns(1)
    name_offsets, names = make.offsets(count, 0, 3)
    language_offsets, languages = make.offsets(names, 0, 3)
    language = struct(Code=make.choices(languages, LANGUAGES), Country=make.choices(languages, COUNTRIES, 0.3))
    url = pc.binary_join_element_wise("http://example.com/", make.integers(names, 10**8, 0.2).cast(pa.string()), "")
    name = struct(Language=pa.ListArray.from_arrays(language_offsets, language), Url=url)
    home = struct(Country=make.choices(count, COUNTRIES, 0.1), Zip=make.integers(count, 10**5, 0.1))
    return pa.table(
        {
            "DocId": np.arange(count),
            "Links": struct(Backward=make.integer_lists(count, 2), Forward=make.integer_lists(count, 4)),
            "Name": pa.ListArray.from_arrays(name_offsets, name),
            "Author": struct(Age=make.integers(count, 90, 0.2), Home=home),
        }
    )


def events(count: int) -> pa.Table:
    """Flat records of the types that TPC-H lacks."""
    make = Columns(2)
    microseconds = 1_700_000_000_000_000 + make.random.integers(0, 10**7, count).cumsum()
    return pa.table(
        {
            "id": np.arange(count),
            "nullable": make.integers(count, 10**9, 0.3),
            "double": make.random.normal(0, 1000, count),
            "time": pa.array(microseconds, pa.timestamp("us")),
            "flag": make.with_nulls(pa.array(make.random.random(count) < 0.5), 0.1),
            "country": make.choices(count, COUNTRIES, 0.1),
            "escaped": make.sentences(count, ESCAPED_WORDS, 2, 9),
            "foreign": make.sentences(count, FOREIGN_WORDS, 2, 7),
        }
    )


def articles(count: int) -> pa.Table:
    return pa.table({"body": Columns(3).sentences(count, PLAIN_WORDS, 200, 1600)})


def embeddings(count: int, width: int = 128) -> pa.Table:
    floats = Columns(4).random.standard_normal(count * width, np.float32)
    vectors = pa.ListArray.from_arrays(np.arange(count + 1, dtype=np.int32) * width, floats)
    return pa.table({"id": np.arange(count), "vector": vectors})


def tagged(count: int) -> pa.Table:
    make = Columns(5)
    offsets, entries = make.offsets(count, 0, 6)
    keys = pa.array(PLAIN_WORDS).take(np.arange(entries) % len(PLAIN_WORDS))  # A cycle, so no map repeats a key.
    tags = pa.MapArray.from_arrays(offsets, keys, make.integers(entries, 10**5, 0.1))
    return pa.table({"id": np.arange(count), "tags": tags})

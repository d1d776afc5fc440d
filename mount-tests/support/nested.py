"""Seeded random nested tables, of types that Parquet, ORC and Arrow all have."""

import datetime
import decimal
import random

import pyarrow as pa

LEAVES = {
    pa.bool_(): lambda rng: rng.random() < 0.5,
    pa.int8(): lambda rng: rng.randrange(-128, 128),
    pa.int32(): lambda rng: rng.randrange(5),
    pa.int64(): lambda rng: rng.getrandbits(rng.randrange(1, 64)) * rng.choice([-1, 1]),
    pa.float32(): lambda rng: rng.random(),
    pa.float64(): lambda rng: rng.gauss(0, 1e6),
    pa.string(): lambda rng: "".join(rng.choices('ab"\té', k=rng.choice([0, 1, 2, 20]))),
    pa.binary(): lambda rng: rng.randbytes(rng.randrange(4)),
    pa.date32(): lambda rng: datetime.date.fromordinal(rng.randrange(1, 1_000_000)),
    pa.decimal128(12, 2): lambda rng: decimal.Decimal(rng.randrange(-(10**9), 10**9)).scaleb(-2),
    pa.decimal128(28, 5): lambda rng: decimal.Decimal(-rng.getrandbits(rng.randrange(1, 90))).scaleb(-5),
    pa.timestamp("ns"): lambda rng: rng.randrange(-(2**62), 2**62),
}


def random_type(rng, depth):
    match rng.randrange(4) if depth else 0:
        case 0:
            return rng.choice(list(LEAVES))
        case 1:
            return pa.list_(random_type(rng, depth - 1))
        case 2:
            return pa.map_(rng.choice([pa.string(), pa.int32()]), random_type(rng, depth - 1))
        case _:
            return pa.struct((f"f{n}", random_type(rng, depth - 1)) for n in range(rng.randrange(1, 4)))


def random_value(rng, kind, nulls):
    if rng.random() < nulls:
        return None
    if pa.types.is_struct(kind):
        return {field.name: random_value(rng, field.type, nulls) for field in kind}
    if pa.types.is_map(kind):
        keys = dict.fromkeys(random_value(rng, kind.key_type, 0) for _ in range(rng.randrange(3)))
        return [(key, random_value(rng, kind.item_type, nulls)) for key in keys]
    if pa.types.is_list(kind):
        return [random_value(rng, kind.value_type, nulls) for _ in range(rng.randrange(4))]
    return LEAVES[kind](rng)


def random_table(seed, rows):
    rng = random.Random(seed)
    columns = {}
    for name in "abcd":
        kind, nulls = random_type(rng, 3), rng.choice([0, 0.01, 0.3])
        columns[name] = pa.array([random_value(rng, kind, nulls) for _ in range(rows)], kind)
    return pa.table(columns)

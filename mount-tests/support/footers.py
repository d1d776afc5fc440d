"""Rewrites a Parquet footer, to make the files that only old or faulty writers would.

A Thrift structure is a dict by the field ids of parquet.thrift. An integer's width is not kept.
"""

import io

TRUE, FALSE, BYTE, I64, DOUBLE, BINARY, LIST, STRUCT = 1, 2, 3, 6, 7, 8, 9, 12

SCHEMA, NUM_ROWS, ROW_GROUPS, CREATED_BY, COLUMN_ORDERS = 2, 3, 4, 6, 7
CODEC, NUM_VALUES, CHUNK_BYTES, DATA_OFFSET, DICTIONARY_OFFSET, STATISTICS = 4, 5, 7, 9, 11, 12
OLD_MAX, OLD_MIN, NULL_COUNT, MAX, MIN, MAX_IS_EXACT, MIN_IS_EXACT = 1, 2, 3, 5, 6, 7, 8
REPETITION, NAME, NUM_CHILDREN, CONVERTED_TYPE, LOGICAL_TYPE = 3, 4, 5, 6, 10


def read_varint(stream):
    (byte,) = stream.read(1)
    return byte if byte < 128 else byte - 128 + (read_varint(stream) << 7)


def read(stream, wire):
    if wire == STRUCT:
        fields, field = {}, 0
        while header := stream.read(1)[0]:
            field = field + (header >> 4) if header >> 4 else read(stream, I64)
            fields[field] = read(stream, header & 15)
        return fields
    if wire == LIST:
        (header,) = stream.read(1)
        count = read_varint(stream) if header >> 4 == 15 else header >> 4
        return [read(stream, header & 15) for _ in range(count)]
    if wire == BINARY:
        return stream.read(read_varint(stream))
    if wire == BYTE:
        return stream.read(1)[0]
    if wire in (TRUE, FALSE):
        return wire == TRUE
    assert wire < DOUBLE
    number = read_varint(stream)
    return number >> 1 ^ -(number & 1)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def written(value):
    """Its wire type and its bytes."""
    match value:
        case bool():
            return TRUE if value else FALSE, b""
        case int():
            return I64, varint(value << 1 ^ value >> 63)
        case bytes():
            return BINARY, varint(len(value)) + value
        case list():
            wire = written(value[0])[0] if value else STRUCT
            return LIST, bytes([0xF0 | wire]) + varint(len(value)) + b"".join(written(item)[1] for item in value)
    fields = ((written(field)[1], *written(item)) for field, item in sorted(value.items()))
    return STRUCT, b"".join(bytes([wire]) + field + data for field, wire, data in fields) + b"\0"


class Footer(dict):
    """`with Footer(path) as footer:` saves the changes made to it."""

    def __init__(self, path):
        data = path.read_bytes()
        start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
        self.path, self.pages = path, data[:start]
        super().__init__(read(io.BytesIO(data[start:]), STRUCT))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _, data = written(self)
        self.path.write_bytes(self.pages + data + len(data).to_bytes(4, "little") + b"PAR1")

    def chunk(self, group=0, column=0):
        """Its ColumnMetaData."""
        return self[ROW_GROUPS][group][1][column][3]

    def element(self, name):
        return next(element for element in self[SCHEMA] if element[NAME] == name)

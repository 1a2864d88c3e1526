"""The records of a batch, in plain Python."""

from io import BytesIO


def read_records(body, count):
    """Each one's offset delta, key, value and headers; or None if anything does not add up."""
    stream = BytesIO(body)
    try:
        records = [read_record(stream) for _ in range(count)]
    except EOFError:
        return None
    return records if count >= 0 and not stream.read() else None


def read_record(stream):
    record = BytesIO(exactly(stream, varint(stream)))
    exactly(record, 1)
    varint(record, longest=10)
    offset, key, value = varint(record), text(record), text(record)
    headers = [(text(record) or b"", text(record) or b"") for _ in range(varint(record))]
    if record.read():
        raise EOFError
    return offset, key, value or b"", [(name.decode(errors="replace"), v) for name, v in headers]


def text(stream):
    length = varint(stream)
    return None if length < 0 else exactly(stream, length)


def varint(stream, longest=9):
    zigzag = 0
    for shift in range(0, 7 * longest, 7):
        [byte] = exactly(stream, 1)
        zigzag |= (byte & 0x7F) << shift
        if byte < 0x80:
            return (zigzag >> 1) ^ -(zigzag & 1)
    raise EOFError


def exactly(stream, count):
    if count < 0 or len(data := stream.read(count)) < count:
        raise EOFError
    return data

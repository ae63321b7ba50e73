"""Seeded damage, of the kinds that break parsers."""

EXTREMES = (
    b"\xff\xff\xff\xff",
    b"\0\0\0\0",
    b"\xff\xff\xff\x7f",
    b"\0\0\x80\x7f",
    b"\0\0\0\x80",
    b"\x01\0\0\0",
)


def mutated(content, random, edits=12):
    data = bytearray(content)
    for _ in range(random.integers(1, edits)):
        # Headers are near the start, and matter most.
        at, kind = int(len(data) * random.random() ** random.choice((1, 3))), random.integers(12)
        if kind < 5:
            data[at : at + 1] = random.bytes(1)
        elif kind < 10:
            data[at : at + 4] = EXTREMES[random.integers(len(EXTREMES))]
        elif kind == 10:
            del data[at : at + random.integers(1, 40)]
        else:
            data[at:at] = random.bytes(random.integers(1, 40))
    return bytes(data)

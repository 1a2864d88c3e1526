"""Damage of the kinds that lead a parser astray."""

TOKENS = [
    *(bytes([byte]) for byte in b'{}[],:"\\ \n.-+eE019\x00\x01\x7f\x80\xc3\xff'),
    *b"null true false NaN 1e999 \\u00e9 \\ud83d \\ude00".split(),
    *b'"label" "features" "weight" "a.b" :{ :['.split(),
]


def mutate(data, draw):
    for _ in range(draw.choice([1, 1, 1, 2, 5])):
        start, other = (draw.randint(0, len(data)) for _ in range(2))
        end = start + draw.choice([0, 0, 1, 1, 2, draw.randrange(20), len(data)])
        copied = data[other : other + draw.randrange(30)]
        patch = draw.choice(
            [b"", draw.choice(TOKENS), draw.choice(TOKENS), copied, draw.randbytes(1)]
        )
        data = data[:start] + patch + data[end:]
    return data

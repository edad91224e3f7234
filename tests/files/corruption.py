"""A small table in every format, and seeded damage to its bytes."""

import gzip
import io
import random
import zipfile
from datetime import date

import polars as pl

TABLE = pl.DataFrame({
    "size": [n / 4 for n in range(30)],
    "count": [None if n == 7 else n * 100 for n in range(30)],
    "town": ["Oslo", "São Paulo", 'a "b", c'] * 10,
    "day": [date(2020, 1, 1 + n) for n in range(30)],
})  # fmt: skip
SCRAPS = [
    b"\xff\xff\xff\x7f",
    b"\0",
    b"\n",
    b'"',
    b",",
    b"{",
    b"[[",
    b"9" * 25,
    b"-",
    b"%",
    b":",
    b"1e999",
    b"\\",
]


def _written(write, **options):
    write(file := io.BytesIO(), **options)
    return file.getvalue()


def samples():
    csv, numbers = TABLE.write_csv().encode(), TABLE.select("size", "count").drop_nulls().rows()
    arff = "@relation r\n@attribute size real\n@attribute count integer\n@attribute kind {a,b}\n@data\n"
    return {
        "csv": csv,
        "semicolons": b"A title\n\n" + TABLE.write_csv(separator=";", decimal_comma=True).encode("cp1252"),
        "gzip": gzip.compress(csv, mtime=0),
        "json lines": TABLE.write_ndjson().encode(),
        "json": TABLE.with_columns(both=pl.struct("size", "town")).write_json().encode(),
        "arff": (arff + "".join(f"{x},{y},a\n" for x, y in numbers) + "{0 1, 2 b}\n").encode(),
        "libsvm": "".join(f"1 1:{x} 3:{y}\n" for x, y in numbers).encode(),
        "parquet": _written(TABLE.write_parquet, compression="uncompressed"),
        "packed parquet": _written(TABLE.with_columns(list=pl.concat_list("size", "count")).write_parquet),
        "workbook": _written(TABLE.write_excel),
    }


def _damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, scrap = rng.randrange(len(data) + 1), rng.choice(SCRAPS)
        match rng.randrange(7):
            case 0 | 1 | 2:
                data[at : at + 1] = rng.randbytes(1)
            case 3:
                data[at : at + len(scrap)] = scrap
            case 4:
                data[at:at] = scrap
            case 5:
                del data[at : at + rng.choice([1, 8, len(data)])]
            case 6:
                data[at:at] = data[rng.randrange(at + 1) : at]
    return bytes(data)


def corrupted(data, seed):
    """Half of the archives are damaged inside, where their checksums do not give it away."""
    rng = random.Random(seed)
    if not data.startswith(b"PK") or seed % 2:
        return _damaged(data, rng)
    old, file = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    chosen = rng.choice(["sheet1.xml", "sheet1.xml", "sharedStrings.xml", "workbook.xml"])
    with zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, _damaged(old.read(name), rng) if name.endswith(chosen) else old.read(name))
    return file.getvalue()

"""Formats that name and type their own columns: Parquet, JSON Lines, ARFF and libsvm."""

import io
import re

import polars as pl

from nervo.errors import DataError
from nervo.files.isolation import isolated
from nervo.files.limits import check_shape
from nervo.files.options import Expected
from nervo.files.table import Places, Table

NOT_FINITE = {"NaN": "null", "Infinity": '"inf"', "-Infinity": '"-inf"'}
DAMAGED_PARQUET = "It is a Parquet file, but damaged or cut short"

# How each format begins, after any blank lines and comments.
PARQUET = b"PAR1"
JSON = re.compile(r'(?:\s|(?:#|//|```).*+)*+(\[\s*)?\{\s*["}]')
ARFF = re.compile(r"(?:\s|%.*+)*+@relation\s", re.IGNORECASE)
LIBSVM = re.compile(
    r"(?:\s|#.*+|[-+.\deE]++ *\n)*+[-+.\deE]++( +qid:\d+)?([ \t]+(0|[1-9]\d*):[-+.\deE]++)++[ \t]*(#|\n|$)"
)


def read_parquet(data: bytes) -> Table:
    return isolated(DAMAGED_PARQUET, _parse_parquet, data)


def _parse_parquet(data: bytes) -> Table:
    try:
        scan = pl.scan_parquet(io.BytesIO(data))
        check_shape(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        cells = scan.collect()
    except (pl.exceptions.PolarsError, OSError) as error:
        raise DataError(f"{DAMAGED_PARQUET} ({error}).") from None
    return Table(flatten(cells), Places.consecutive(cells.height, "row"))


def read_json(text: str) -> Table:
    """JSON Lines, or one array of objects."""
    if "NaN" in text or "Infinity" in text:  # not JSON, but what Python's json module writes
        text = re.sub(r'"(?:[^"\\\n]|\\.)*+"?|NaN|-?Infinity', lambda x: NOT_FINITE.get(x[0], x[0]), text)
    data = text.encode()
    is_array = text.lstrip().startswith("[")
    try:
        cells = (pl.read_json if is_array else pl.read_ndjson)(io.BytesIO(data), infer_schema_length=None)
    except pl.exceptions.PolarsError as error:
        where = "" if is_array else _first_bad_line(text)
        raise DataError(
            f"It is not valid JSON{where} ({error}). Each row must be one object, with null for a gap."
        ) from None
    check_shape(*cells.shape)
    if not is_array and cells.height == 1 and _wraps_a_table(cells):
        raise DataError(
            "It is one JSON object that holds a whole table. Save one object for each row: in pandas, "
            "to_json(orient='records')."
        )
    places = Places.consecutive(cells.height, "row") if is_array else _filled_lines(text, r"\S")
    return Table(flatten(cells), places)


def _wraps_a_table(cells: pl.DataFrame) -> bool:
    """Whether every field is a list, or an object keyed by row number, as pandas writes by default."""
    return all(
        all(field.name.isdecimal() for field in dtype.fields)
        if isinstance(dtype, pl.Struct)
        else dtype == pl.List
        for dtype in cells.dtypes
    )


def _first_bad_line(text: str) -> str:
    lines = pl.Series(text.split("\n")).str.strip_chars()
    invalid = lines.str.json_path_match("$").is_null() | ~lines.str.starts_with("{")
    bad = (invalid & (lines != "")).arg_true()
    return f" on line {bad[0] + 1}" if len(bad) else ""


def flatten(cells: pl.DataFrame) -> pl.DataFrame:
    """Give each field of a nested object a column of its own, such as address.city."""
    while nested := [name for name, dtype in cells.schema.items() if dtype == pl.Struct]:
        try:
            cells = cells.unnest(nested, separator=".")
        except pl.exceptions.DuplicateError as error:
            raise DataError(f"A nested field has the name of another column ({error}).") from None
    return cells


def _filled_lines(text: str, pattern: str) -> Places:
    return Places(pl.Series(text.split("\n")).str.contains(pattern).arg_true() + 1)


def read_arff(text: str) -> Table:
    import arff

    # The library would cut the fraction from a value declared integer, and it refuses dates.
    attribute = r"""(?im)^([ \t]*@attribute)\s+('[^'\n]*'|"[^"\n]*"|\S+)\s+"""
    text = re.sub(attribute + r"integer\b.*", r"\1 \2 real", text)
    text = re.sub(attribute + r"date\b.*", r"\1 \2 string", text)
    text = re.sub(attribute, r"\1 \2 ", text)
    places = _filled_lines(text, r"^\s*[^\s%@]")
    check_shape(len(places.numbers), len(re.findall(attribute, text)))
    try:
        contents = arff.loads(text)
    except arff.ArffException as error:  # its own text fails to print a line that has a % sign
        reason = error.message.replace("%d", str(error.line))
        raise DataError(f"It is not valid ARFF: {reason}") from None
    except ValueError as error:
        raise DataError(f"It is not valid ARFF ({error}).") from None
    schema = {
        name: pl.Categorical if isinstance(kind, list) else pl.String if kind == "STRING" else pl.Float64
        for name, kind in contents["attributes"]
    }
    return Table(pl.DataFrame(contents["data"], schema=schema, orient="row"), places)


def read_libsvm(text: str, expected: Expected) -> Table:
    """The label, then a column for each feature, named by its index in the file."""
    from sklearn.datasets import load_svmlight_file

    try:
        features, labels = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise DataError(f"It is not valid libsvm text ({error}).") from None
    # Zeros are left out, so a file may never mention the first or last features that a model knows.
    known = [int(match[1]) for name in expected.kinds if (match := re.fullmatch(r"feature_(\d+)", name))]
    first = 0 if 0 in known or 0 in features.indices else 1
    stop = max(features.shape[1], max(known, default=0) + 1)
    check_shape(len(labels), stop - first + 1)
    features.resize(len(labels), stop)
    names = [f"feature_{index}" for index in range(first, stop)]
    cells = pl.DataFrame(features.toarray(order="F")[:, first:], schema=names, orient="row")
    return Table(cells.insert_column(0, pl.Series("label", labels)), _filled_lines(text, r"^\s*[^\s#]"))

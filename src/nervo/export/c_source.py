"""A traced model as one C99 file. A user's text appears in it only inside escaped string literals."""

import re
from collections.abc import Iterable

from nervo.backends.c import HEADERS, array, c_type, function
from nervo.errors import ExportError
from nervo.export.columns import Columns
from nervo.export.spellings import SPACES, foldings, spellings
from nervo.export.tracing import Portable
from nervo.graph import Node
from nervo.graph.shapes import row_size

_LOOK_UP = """\
/* The length of `start`, if `text` starts with it, and otherwise 0. */
static size_t starts(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) ? 0 : strlen(start);
}

static size_t space_at(const char *text)
{
    size_t length = 0;
    for (size_t i = 0; !length && i < sizeof spaces / sizeof *spaces; i++) length = starts(text, spaces[i]);
    return length;
}

/* Cuts the zero fraction from a whole number, as in "7.00". */
static void cut_zero_fraction(char *text)
{
    char *digits = text + (text[0] == '-'), *point = digits + strspn(digits, "0123456789");
    int whole = point > digits && (digits[0] != '0' || point == text + 1);
    if (whole && starts(point, ".0") && !point[1 + strspn(point + 1, "0")]) *point = 0;
}

/* The code of a text, whatever its case and surrounding spaces, or 0. The levels are sorted. */
static double code_of(const char *text, const struct level *levels, int32_t count)
{
    static char folded[ROOM + 1];
    size_t length = 0, end = 0;
    if (!text) text = "";
    while (space_at(text)) text += space_at(text);
    while (*text) {
        const char *piece = text;
        size_t space = space_at(text), read = space ? space : 1, size = read;
        for (size_t i = 0; folds[i][0]; i++)
            if (starts(text, folds[i][0])) {
                piece = folds[i][1];
                read = strlen(folds[i][0]);
                size = strlen(piece);
            }
        if (length + size <= ROOM) memcpy(folded + length, piece, size);
        length += size;
        text += read;
        if (!space) end = length;
    }
    if (end > ROOM) return 0;
    folded[end] = 0;
    cut_zero_fraction(folded);
    for (int32_t low = 0, high = count; low < high;) {
        int32_t middle = low + (high - low) / 2;
        int order = strcmp(folded, levels[middle].text);
        if (!order) return levels[middle].code;
        if (order < 0) high = middle;
        else low = middle + 1;
    }
    return 0;
}
"""
ROOM_FOR_FRACTION = 24


def c_source(model: Portable, prefix: str) -> str:
    if not (isinstance(prefix, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix)):
        raise ExportError(f"prefix must be a C name, of letters, digits and underscores, not {prefix!r}.")

    def parameter(name: str, node: Node) -> str:
        return f"{c_type(node.kind, model.dtype)} {name}[{row_size(node.shape)}]"

    (x,), outputs = model.graph.inputs, dict(model.graph.outputs)
    parts = [
        _texts(f"const char *const {prefix}_{name}_names", map(str, labels))
        for name, labels in model.classes.items()
    ]
    inputs, body = [f"const {parameter('x', x)}"], []
    if model.columns:
        inputs, body = ["const double numbers[]", "const char *const texts[]"], _encoding(model.columns)
        body += [f"static {parameter('x', x)};"]
        body += [
            f"for (int32_t i = 0; i < {x.shape[1]}; i++) x[i] = ({c_type('float', model.dtype)})encoded[i];"
        ]
        parts += _tables(model.columns, prefix)
    body.append(f"forward(x, {', '.join(outputs)});")

    parameters = ", ".join([*inputs, *(parameter(*output) for output in outputs.items())])
    signature = f"void {prefix}_predict({parameters})"
    return "\n".join([
        "/* Written by nervo. Predicts one row a call, in static memory, so two calls must not overlap. */",
        f"{HEADERS}#include <string.h>\n\n{signature};\n",
        *parts,
        function("forward", model.graph, model.dtype),
        signature + "\n{\n" + "".join(f"    {line}\n" for line in body) + "}\n",
    ])  # fmt: skip


def _encoding(columns: Columns) -> list[str]:
    """The statements that fill `encoded` from `numbers` and `texts`."""
    width = row_size(columns.graph.outputs[0][1].shape)
    lines = [f"static double cells[{len(columns.names)}], encoded[{width}];"]
    numbers = texts = 0
    for position, name in enumerate(columns.names):
        if name in columns.texts:
            count = len(spellings(columns.texts[name]))
            value, texts = f"code_of(texts[{texts}], levels{texts}, {count})", texts + 1
        else:
            value, numbers = f"numbers[{numbers}]", numbers + 1
        lines.append(f"cells[{position}] = {value};")
    unused = [f"(void){name};" for name, count in (("numbers", numbers), ("texts", texts)) if not count]
    return [*lines, *unused, "encode(cells, encoded);"]


def _tables(columns: Columns, prefix: str) -> list[str]:
    parts = [
        _texts(
            f"const char *const {prefix}_number_columns", (x for x in columns.names if x not in columns.texts)
        ),
        _texts(f"const char *const {prefix}_text_columns", columns.texts),
        function("encode", columns.graph, "float64"),
    ]
    if not columns.texts:
        return parts
    parts.append("struct level { const char *text; int32_t code; };\n")
    every: list[str] = []
    for number, category in enumerate(columns.texts.values()):
        levels = sorted(spellings(category).items())  # UTF-8 keeps this order
        if any("\0" in text for text, _ in levels):
            raise ExportError(
                f"Column {category.name!r} has a category with a NUL, which ends a string in C."
            )
        items = [f"{{{_literal(text)}, {code}}}" for text, code in levels]
        parts.append(array(f"static const struct level levels{number}[]", [*items, "{0, 0}"]))
        every += [text for text, _ in levels]
    alphabet = set("".join(every))
    folds = [f"{{{_literal(x)}, {_literal(to)}}}" for x, to in foldings().items() if alphabet >= set(to)]
    room = max((len(text.encode()) for text in every), default=0) + ROOM_FOR_FRACTION
    return [
        *parts,
        array("static const char *const folds[][2]", [*folds, "{0, 0}"]),
        array("static const char *const spaces[]", map(_literal, SPACES)),
        f"enum {{ ROOM = {room} }};\n",
        _LOOK_UP,
    ]


def _texts(declaration: str, texts: Iterable[str]) -> str:
    return array(f"{declaration}[]", [*map(_literal, texts), "0"])


def _literal(text: str) -> str:
    """In UTF-8. A question mark is escaped too, since two of them could start a trigraph."""
    return (
        '"'
        + "".join(chr(x) if 32 <= x < 127 and x not in b'"\\?' else f"\\{x:03o}" for x in text.encode())
        + '"'
    )

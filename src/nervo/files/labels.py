"""Text cells: gaps, stray spaces and different spellings of one label."""

from collections.abc import Sequence

import polars as pl

from nervo.files.table import count

# Exact spellings only: None, Na and Nan are a category, an element and a name.
GAPS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "<NA>", "\\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
)
PADDING = " \t\n\r\x00\xa0\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
MOST_SPELLINGS = 50_000  # remembered from piece to piece; a column with more holds no categories
# Spreadsheets are told "this is text" by '=1+1 or by ="007".
TEXT_GUARD = r"""^(?:'([-+=@].*)|="([^"]*)")$"""


def trim(cells: pl.Series, missing: Sequence[str]) -> pl.Series:
    """Take the padding off each cell, and turn the words for a gap into nulls."""
    trimmed = cells.str.strip_chars(PADDING)
    return trimmed.scatter(trimmed.is_in([*GAPS, *missing]).arg_true(), None)


def merge_spellings(labels: pl.Series, notes: list[str]) -> pl.Series:
    """Give labels that differ only in case, spacing or a final full stop their commonest spelling."""
    written, label = pl.col("written"), pl.col("label")
    spellings = (
        labels.drop_nulls()
        .to_frame("written")
        .group_by(written)
        .len()
        .with_columns(label=written.str.normalize("NFC").str.replace(TEXT_GUARD, "${1}${2}"))
        .with_columns(key=label_key(label))
    )
    if spellings["key"].n_unique() < spellings.height:
        spellings = spellings.sort("len", label, descending=[True, False])
        spellings = spellings.with_columns(usual=label.first().over("key"))
        merged = spellings.filter(label != pl.col("usual"))
        if merged.height:
            how_many, example = count(int(merged["len"].sum()), "label"), merged.row(0, named=True)
            notes.append(
                f"In column {labels.name!r}, {how_many} took a commoner spelling, such as "
                f"{example['usual']!r} for {example['label']!r}. --text keeps a column as written."
            )
        spellings = spellings.with_columns(label="usual")
    changed = spellings.filter(written != label)
    return labels.replace(changed["written"], changed["label"]) if changed.height else labels


class Spellings:
    """One spelling for each label of a column, whichever piece of a file it is in."""

    def __init__(self, first: pl.Series) -> None:
        self.name, self._known = first.name, _keyed(first).rename({"written": "usual"})

    def apply(self, labels: pl.Series) -> pl.Series:
        """To labels that `merge_spellings` has been through."""
        found = _keyed(labels).join(self._known, "key", how="left")
        if self._known.height < MOST_SPELLINGS:
            new = found.filter(pl.col("usual").is_null()).select(usual="written", key="key")
            self._known = pl.concat([self._known, new]) if new.height else self._known
        changed = found.filter(pl.col("written") != pl.col("usual"))
        return labels.replace(changed["written"], changed["usual"]) if changed.height else labels


def _keyed(labels: pl.Series) -> pl.DataFrame:
    return labels.drop_nulls().unique().to_frame("written").with_columns(key=label_key(pl.col("written")))


def label_key(label: pl.Expr) -> pl.Expr:
    """What the spellings of one label have in common."""
    folded = label.str.normalize("NFKC").str.to_lowercase()
    return folded.str.replace_all(r"\s\s+", " ").str.strip_suffix(".")

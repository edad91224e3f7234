import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from nervo.cli import main

QUICK = ("--effort", "fast", "--jobs", "1")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def table(self):
        assert self.status == 0, self.err
        return pl.read_csv(io.StringIO(self.out))

    @property
    def error(self):
        """The one line that a failure prints."""
        assert self.status != 0 and not self.out
        (line,) = self.err.splitlines()
        return line


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in an empty working directory. Training is always quick."""
    monkeypatch.chdir(tmp_path)

    def run(command, *arguments):
        status = main([command, *map(str, arguments), *(QUICK if command == "train" else ())])
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    def write(contents, name="new.csv"):
        path = tmp_path / name
        path.write_text(contents if isinstance(contents, str) else contents.write_csv(), encoding="utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def shop():
    """`price` is 3 × size, and 10 more in Oslo. `big` says whether size is over 5."""
    rng = np.random.default_rng(0)
    size, city = rng.uniform(0, 10, 200).round(2), rng.choice(["Oslo", "Rome", "Bern"], 200)
    price = (3 * size + 10 * (city == "Oslo") + rng.normal(0, 0.5, 200)).round(2)
    return pl.DataFrame(
        {"id": range(200), "size": size, "city": city, "price": price, "big": np.where(size > 5, "Yes", "No")}
    )


@pytest.fixture(scope="session")
def shop_file(shop, tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "shop.csv"
    shop.write_csv(path)
    return path


def _trained(file: Path, target: str, other: str) -> Path:
    path = file.with_name(f"{target}.nervo")
    assert main(["train", str(file), "--target", target, "--ignore", other, "-o", str(path), *QUICK]) == 0
    return path


@pytest.fixture(scope="session")
def classifier(shop_file):
    return _trained(shop_file, "big", "price")


@pytest.fixture(scope="session")
def regressor(shop_file):
    return _trained(shop_file, "price", "big")

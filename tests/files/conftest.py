import io

import pytest

from nervo.files import ReadOptions, read_file


@pytest.fixture(scope="session")
def read():
    """Read text or bytes as a file's contents."""

    def read(contents, expected=None, target=None, **options):
        data = contents.encode() if isinstance(contents, str) else contents
        return read_file(io.BytesIO(data), ReadOptions(**options), expected, target)

    return read

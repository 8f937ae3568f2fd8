import pytest

from gpupool.errors import PoolError
from gpupool.sizes import format_size, parse_size

GIB = 1 << 30


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("4G", 4 * GIB),
        ("4gb", 4 * GIB),
        (" 4 GiB ", 4 * GIB),
        ("4Gi", 4 * GIB),
        ("1.5g", 3 * GIB // 2),
        (".5T", 512 * GIB),
        ("512M", 512 << 20),
        ("64k", 65536),
        ("1000", 1000),
        ("1000 B", 1000),
    ],
)
def test_sizes_are_read_as_binary_multiples(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("1,5G", "ambiguous"),
        ("1,024M", "ambiguous"),
        ("1.5", "Add a unit"),
        ("0", "less than one byte"),
        ("99999999P", "larger than any memory"),
        *((text, "not a size") for text in ("", "G", "-4G", "4X", "4 G B", "1e9", "nan", "4ib", "9" * 5000)),
    ],
    ids=lambda value: value[:20],
)
def test_a_doubtful_size_is_refused(text, complaint):
    with pytest.raises(PoolError, match=complaint):
        parse_size(text)


@pytest.mark.parametrize(
    ("size", "text"),
    [(0, "0 B"), (1023, "1023 B"), (1536, "1.5 KiB"), (GIB - 1, "1 GiB"), (80 * GIB, "80 GiB")],
)
def test_sizes_are_written_briefly(size, text):
    assert format_size(size) == text

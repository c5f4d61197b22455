import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import PCD_ENCODINGS, PLY_ENCODINGS, pcd, ply

from pointserve.errors import Malformed, PointserveError, TooLarge, UnknownFormat, Unusable
from pointserve.formats import Limits, read_cloud

POINTS = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
CLOUDS = [ply(POINTS, e) for e in PLY_ENCODINGS] + [pcd(POINTS, e) for e in PCD_ENCODINGS]
MESHES = [ply(POINTS[:5], e, [[0, 1, 2], [1, 2, 3, 4]]) for e in PLY_ENCODINGS]
SMALL_FILES = MESHES + [pcd(POINTS[:5], e) for e in PCD_ENCODINGS]
ASCII = ply([[1.5, 2.5, 3.5]] * 3, "ascii")


@pytest.mark.parametrize("data", CLOUDS, ids=range(6))
@pytest.mark.parametrize("declared", [125, 201, 10**17])
def test_a_false_count_is_named(data, declared):
    with pytest.raises(Malformed, match=f"declares {declared} points, holds 200:"):
        read_cloud(data.replace(b" 200\n", b" %d\n" % declared))


@pytest.mark.parametrize("data", SMALL_FILES, ids=range(6))
def test_every_truncation_is_refused(data):
    # Text that ends inside its very last number cannot be told from a shorter number.
    whole = data.rindex(b" ") + 2 if b"ascii" in data else len(data)
    for length in range(whole):
        with pytest.raises(PointserveError):
            read_cloud(data[:length])


@settings(max_examples=1500)
@given(
    st.sampled_from(SMALL_FILES),
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 3), st.binary(max_size=3)), max_size=3),
)
def test_any_mutation_gives_a_sound_cloud_or_our_own_error(data, edits):
    for place, removed, inserted in edits:
        data = data[:place] + inserted + data[place + removed :]
    try:
        cloud = read_cloud(data)
    except PointserveError as error:
        assert str(error).isprintable()
    else:
        assert cloud.points.shape == (cloud.width * cloud.height, 3)
        assert cloud.triangles is None or cloud.triangles.max() < len(cloud.points)


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        (b"", Malformed, "empty"),
        (b"\x89PNG\r\n", UnknownFormat, "neither PLY nor PCD"),
        (b"hello\n", UnknownFormat, "starts with 'hello"),
        (ASCII.replace(b"1.5", b"1,000.5"), Malformed, "line 8 .* '1,000.5' .* no separators"),
        (ASCII.replace(b" 2.5 ", b"\n2.5\n")[:-12], Malformed, "declares 3 points, holds 2"),
        (ASCII.replace(b"end_header\n", b"end_header"), Malformed, "no line break follows"),
        (ply(POINTS) + b"junk", Malformed, "4 bytes more"),
        (ASCII.replace(b" 3.5", b"", 1), Malformed, "line 8 .* fewer values"),
        (ASCII.replace(b"double z", b"double w"), Unusable, "no z coordinate"),
        (ASCII.replace(b"double z", b"real z"), Malformed, "unknown property type 'real'"),
        (ASCII.replace(b"vertex 3", b"vertex -3"), Malformed, "not a count"),
        (ply(POINTS, faces=[[0, 1, 200]]), Malformed, "refers to point 200"),
        (ply(POINTS, faces=[[0, 1, -1]]), Malformed, "refers to point -1"),
        (b"FIELDS x y z\nPOINTS 1\nDATA\xff\xffinary\n", Malformed, "no line break follows"),
        (b"ply\n" + b"comment x\n" * 7000, TooLarge, "header limit"),
    ],
    ids=range(15),
)
def test_the_cause_is_named(data, error, cause):
    with pytest.raises(error, match=cause):
        read_cloud(data)


@pytest.mark.parametrize("data", CLOUDS, ids=range(6))
def test_the_point_limit(data):
    assert len(read_cloud(data, Limits(points=200)).points) == 200
    with pytest.raises(TooLarge, match="200 points; the limit is 199"):
        read_cloud(data, Limits(points=199))


@pytest.mark.parametrize("data", MESHES, ids=range(3))
@pytest.mark.parametrize(("faces", "cause"), [(1, "2 faces"), (2, "3 triangles")])
def test_the_face_limit(data, faces, cause):
    with pytest.raises(TooLarge, match=cause):
        read_cloud(data, Limits(faces=faces))


def test_sizes_are_checked_before_decompressing():
    header = b"FIELDS x y z w\nCOUNT 1 1 1 997\nPOINTS 1000000\nDATA binary_compressed\n"
    with pytest.raises(TooLarge, match="decompresses to 4000000000 bytes"):
        read_cloud(header + struct.pack("<II", 4, 4_000_000_000) + bytes(4))

import io
import struct

import laspy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import las, las_bytes
from support import ply

from pointserve.errors import Malformed, TooLarge
from pointserve.formats import (
    ALL_FIELDS,
    COLOUR_FIELDS,
    OUTPUTS,
    Annotation,
    Limits,
    colours,
    read_cloud,
)

RNG = np.random.default_rng(0)
POINTS = RNG.uniform(0, 50, (200, 3)).round(3) + np.array([5e5, 5.4e6, 300])
COUNTING = np.arange(200, dtype=np.uint16)
LABELS = Annotation({"label": COUNTING[::-1].astype(np.uint32)}, comments=["label 0 'tree'"])


def rewritten(data, output):
    written = OUTPUTS[output].write(read_cloud(data, fields=ALL_FIELDS), LABELS)
    return laspy.read(io.BytesIO(written))


@pytest.mark.parametrize("point_format", range(11))
@pytest.mark.parametrize("compress", [False, True])
def test_each_field_alone_from_each_point_format(point_format, compress):
    fields = {"intensity": COUNTING, "classification": COUNTING % 20, "user_data": COUNTING}
    fields |= {"Instance": COUNTING * 3}
    data = las(POINTS, point_format, compress, **fields)
    for name, values in fields.items():
        cloud = read_cloud(data, fields=[name.lower()])
        assert_array_equal(cloud.fields[name.lower()], values)
        assert_allclose(cloud.points, POINTS, rtol=1e-15)


@pytest.mark.parametrize("white", [255, 65535])
def test_colour_at_either_depth(white):
    red = COUNTING * (white // 255)
    cloud = read_cloud(las(POINTS, 7, True, red=red), fields=COLOUR_FIELDS)
    assert_allclose(colours(cloud)[:, 0], COUNTING / 255, rtol=1e-6)
    assert colours(read_cloud(las(POINTS, 7), fields=COLOUR_FIELDS)) is None


def test_many_chunks_and_the_limit_on_what_they_expand_to():
    points = np.tile(POINTS, (600, 1))
    data = las(points, 6, compress=True)
    assert_allclose(read_cloud(data).points, points, rtol=1e-15)
    with pytest.raises(TooLarge, match="decompresses to 3600000 bytes"):
        read_cloud(data, Limits(bytes=3_000_000))


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("declared", [125, 201])
def test_a_false_count_is_named(compress, declared):
    data = bytearray(las(POINTS, 6, compress))
    struct.pack_into("<Q", data, 247, declared)
    with pytest.raises(Malformed, match=f"declares {declared} points, holds 200"):
        read_cloud(data)


def test_no_declared_size_is_taken_on_trust():
    data = las(POINTS, 6, compress=True)
    (start,) = struct.unpack_from("<I", data, 96)
    (chunk_table,) = struct.unpack_from("<q", data, start)
    records, extended_records, first_layer = 100, 243, start + 8 + 30 + 4
    for place in (records, extended_records, chunk_table + 4, first_layer):
        with pytest.raises(Malformed, match=r"declares 4294967280|do not add up"):
            read_cloud(data[:place] + struct.pack("<I", 2**32 - 16) + data[place + 4 :])


def test_damage_within_the_compressed_points_is_noticed():
    data = bytearray(las(POINTS, compress=True))
    data[len(data) // 2] ^= 0xFF
    with pytest.raises(Malformed, match="damaged"):
        read_cloud(data)


@pytest.mark.parametrize("output", ["las", "laz"])
@pytest.mark.parametrize("point_format", [3, 8])
def test_a_tile_comes_back_intact(output, point_format):
    fields = {"red": COUNTING, "gps_time": COUNTING + 1e9, "label": COUNTING}
    tile = laspy.read(io.BytesIO(las(POINTS, point_format, **fields)))
    tile.add_extra_dim(laspy.ExtraBytesParams("Depth", "i2", offsets=[5], scales=[0.01]))
    tile["Depth"] = COUNTING / 100
    tile.header.system_identifier, tile.header.file_source_id = "Scanner", 17
    system = laspy.vlrs.known.WktCoordinateSystemVlr('PROJCS["UTM 32N"]')
    tile.vlrs.append(system)
    if point_format > 5:
        tile.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("survey", 7, "", b"notes")])

    back = rewritten(las_bytes(tile, compress=True), output)
    assert back.header.are_points_compressed == (output == "laz")
    for name in ("version", "system_identifier", "file_source_id", "scales", "offsets", "mins"):
        assert_array_equal(getattr(back.header, name), getattr(tile.header, name))
    assert back.vlrs.get("WktCoordinateSystemVlr")[0].string == system.string
    assert [record.record_data for record in back.evlrs or ()] == [b"notes"] * (point_format > 5)
    for name in tile.point_format.dimension_names:
        assert_array_equal(back["input_label" if name == "label" else name], tile[name])
    assert_array_equal(back["label"], LABELS.fields["label"])
    assert back.vlrs.get_by_id("pointserve")[0].record_data == b"label 0 'tree'"


def test_version_1_0_is_written_as_1_1():
    data = bytearray(las(POINTS, 1))
    data[25] = 0
    assert_allclose(rewritten(data, "las").xyz, POINTS, rtol=1e-15)


def test_another_cloud_becomes_las_with_its_fields():
    points = POINTS.copy()
    points[7] = np.nan
    fields = {"red": COUNTING, "green": COUNTING, "blue": COUNTING, "classification": COUNTING}
    back = rewritten(ply(points, **fields, intensity=COUNTING / 7, ring=COUNTING), "laz")
    assert np.flatnonzero(back.withheld).tolist() == [7]
    assert_allclose(np.delete(back.xyz, 7, 0), np.delete(points, 7, 0), rtol=1e-15)
    assert_array_equal(back.red, COUNTING * 257)
    assert_array_equal([back.classification, back.ring], [COUNTING] * 2)
    assert_array_equal(back.input_intensity, COUNTING / 7)


def test_real_tiles(shared):
    for path in sorted((shared / "data/airborne").rglob("*.laz"))[:2]:
        cloud, theirs = read_cloud(path.read_bytes(), fields=ALL_FIELDS), laspy.read(path)
        assert_array_equal(cloud.points, theirs.xyz)
        back = laspy.read(io.BytesIO(OUTPUTS["laz"].write(cloud, Annotation())))
        assert back.points.array.tobytes() == theirs.points.array.tobytes()

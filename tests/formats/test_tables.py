import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import table

from pointserve.errors import PointserveError, TooLarge
from pointserve.formats import ALL_FIELDS, Limits, read_cloud

POINTS = np.random.default_rng(0).normal(size=(30, 3)).round(3)
CSV = table(POINTS, ",", "x,y,z\n").decode()
BARE = table(POINTS).decode()


def each_line(text, change):
    return "".join(change(index, line) + "\n" for index, line in enumerate(text.splitlines()))


def quoted(line, separator):
    return separator.join(f'"{cell}"' for cell in line.split(","))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", " , "),
        CSV.replace(",", "\t").replace(".", ","),
        "sep=;\n" + CSV.replace(",", ";").replace(".", ","),
        CSV.replace("-", "\u2212"),
        "Site 12,,\nPoints,30,\n,,\n" + CSV.replace("\n", "\nm,m,-\n", 1) + ",,\n\n",
        CSV.replace("\n", ",\n"),
        CSV.replace("x,y,z", "Easting (m),Northing (m),Elevation (m)"),
        CSV.replace("x,y,z", "Länge,Breite,Höhe"),
        CSV.replace("x,y,z", '"Points:0","Points:1","Points:2"'),
        CSV.replace("x,y,z", "0,1,2"),
        each_line(CSV, lambda _, line: quoted(line, ",").replace(".", ",")),
        each_line(CSV, lambda _, line: ",".join(line.split(",")[::-1])),
        each_line(CSV, lambda i, line: f'{i or ""},"oak, old",{line},2026-05-01'),
        each_line(BARE, lambda i, line: f"{i + 1} {line}"),
        each_line(BARE, lambda i, line: f"  P{i}\t{line}  "),
        "//X Y Z\n30\n" + BARE,
        "# X [m]  Y [m]  Z [m]\n" + BARE.replace("\n", "\n# a note\n", 1),
        "Scan 3 of 12 on 4 May\n" + BARE.replace(".", ",").rstrip(),
        "10\n" + each_line(BARE, lambda i, line: f"20\n{line}" if i == 10 else line),
        table(POINTS[:9], ",", "x,y,z\n").decode() + table(POINTS[9:], ",", "x,y,z\n").decode(),
    ],
    ids=range(22),
)
def test_as_people_and_spreadsheets_save_them(text):
    assert_array_equal(read_cloud(text.encode()).points, POINTS)


def test_a_header_in_another_encoding_does_no_harm():
    assert_array_equal(read_cloud(("Höhe über NN\n" + CSV).encode("cp1252")).points, POINTS)


def test_an_empty_cell_makes_an_invalid_point_in_its_place():
    cloud = read_cloud((CSV + "1,,3\n#N/A,#N/A,#N/A\n4,5,6\n").encode())
    assert len(read_cloud(CSV.replace("\n", "\n#DIV/0!,n/a,\n", 1).encode()).points) == 31
    assert_array_equal(cloud.points[30:], [[1, np.nan, 3], [np.nan] * 3, [4, 5, 6]])


def test_fields_keep_their_names_and_get_fitting_types():
    cloud = read_cloud(b"X;Y;Z;Class;Time\n1;2;3;7;1700000000,25\n", fields=ALL_FIELDS)
    assert [cloud.spellings[name] for name in cloud.fields] == ["Class", "Time"]
    assert (cloud.fields["class"].dtype, cloud.fields["time"][0]) == (np.uint8, 1700000000.25)
    pts = read_cloud(b"1\n1.5 2 3 90 10 20 30\n", fields=ALL_FIELDS)
    assert list(pts.fields) == ["intensity", "red", "green", "blue"]


@pytest.mark.parametrize("header", ["", "FIELDS x y z h\nCOUNT 1 1 1 97\nPOINTS 50\nDATA ascii\n"])
def test_fields_that_outgrow_their_text_count_toward_the_limit(header):
    data, limits = table(np.ones((50, 100), int), header=header), Limits(bytes=20_000)
    assert len(read_cloud(data, limits).points) == 50
    with pytest.raises(TooLarge, match="38800 bytes"):
        read_cloud(data, limits, ALL_FIELDS)


def test_a_long_file_is_read_whole_and_its_lines_are_counted():
    data = table(POINTS) * 3000
    assert_array_equal(read_cloud(data).points, np.tile(POINTS, (3000, 1)))
    with pytest.raises(PointserveError, match="line 90001 has 2 values"):
        read_cloud(data + b"1 2\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV + "1,2,3,4\n", "line 32 has 4 values where the others have 3"),
        (CSV + "Total,5,6\n", "line 32 has 'Total' where a number belongs"),
        ("1.5 2.x 3\n" + BARE, "line 1 has '2.x'"),
        ("x;y;z;note\nabout 1;2;3;a\n1;2;3;b\n", "line 2 has 'about 1'"),
        ("x,y,z,i,t\n1,two,3,4,5\n", "column 'y' holds no numbers"),
        ("1.5 2\n" + BARE, "line 1 has 2 values"),
        (CSV.replace(",", ";") + "1,234;2;3\n", "line 32 has '1,234'.* thousands"),
        (CSV.replace(".", ","), "names 3 columns, but line 2 has 6"),
        (CSV.replace("x,y,z", "lat,lon,alt"), "one unit of length"),
        ("lat lon alt\n" + BARE, "one unit of length"),
        ("a,b,c,d\n1,2,3,4\n", "'a b c d': name the coordinates"),
        ("id a b c\n7 2 3 4\n", "name the coordinates"),
        ("31\n" + BARE, "declares 31 points, holds 30"),
        ("x,y\n1,2\n", "no rows of three"),
    ],
    ids=range(14),
)
def test_what_is_broken_or_ambiguous_is_named(text, cause):
    with pytest.raises(PointserveError, match=cause):
        read_cloud(text.encode(), filename="a.csv")

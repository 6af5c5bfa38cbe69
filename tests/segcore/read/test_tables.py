import csv

import pytest

from segcore.errors import InputError
from segcore.read.tables import guard, load_boxes, load_labels

NAMES = ["a", "sub/b c", "d"]
HEADER = "image,xmin,ymin,xmax,ymax\n"


@pytest.fixture
def table(tmp_path):
    def table(text, encoding="utf-8"):
        (path := tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return path

    return table


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a,1,2,30.5,40\nsub/b c,0,0,5,6\n",
        "\ufeffImage;XMin;YMin;XMax;YMax\r\n\r\nA.JPG;1;2;30,5;40\r\n;;;;\r\nsub\\b c.png;0;0;5;6",
        'sep=,\n"image","xmin","ymin","xmax","ymax"\n"a","1","2","30,5","40"\n"b c",0,0,5,6\nd,,,,\n',
        "My boxes\r\ry max\tx max\tnote\tx_min\ty_min\tFile name\r40\t30.5\t\t1\t2\ta\r6\t5\tok\t0\t0\tb c\r",
        "image, xmin, ymin, xmax, ymax,\na , 1, 2, 30.5, 40,\na,1,2,30.5,40\nb c,0,0,5,6\nd,NA,NA,NA,NA",
    ],
)
def test_boxes_as_spreadsheets_save_them(table, text):
    assert load_boxes(table(text), NAMES) == [(1, 2, 30.5, 40), (0, 0, 5, 6), None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("image,x,y,w,h\na,1,2,3,4", "needs the headings image,xmin,ymin,xmax,ymax"),
        ("image,xmin,xmin,ymin,xmax,ymax\na,1,1,2,3,4", "two columns called xmin"),
        (HEADER + "z,1,2,3,4", "matches a photo"),
        (HEADER + "a,1,2,three,4", "line 2: xmax is 'three'"),
        (HEADER + "a,1,2,inf,4", "line 2: xmax is 'inf'"),
        (HEADER + "a,1,2,3", "line 2: ymax is ''"),
        (HEADER + "a,1,2,3,5,4", "line 2 has more cells"),
        (HEADER + 'a,1,2,"1,234",4', "Write 1234 or 1.2340"),
        (HEADER + "a,50,50,20,20", "not a size"),
        (HEADER + "a,0.1,0.1,0.8,0.9", "in pixels"),
        (HEADER + "a.jpg,1,2,3,4\n\na.png,1,2,3,5", "line 2 and .*line 4 disagree"),
    ],
)
def test_bad_boxes(table, text, message):
    with pytest.raises(InputError, match=message):
        load_boxes(table(text), NAMES)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_says_how_to_save(table, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        load_labels(table("image,label\na,coupé", encoding), NAMES)


def test_labels_stay_text_and_groups_are_optional(table):
    assert load_labels(table("image,label\na,007\nd,NA"), NAMES) == (["007", None, "NA"], None)
    labels, groups = load_labels(table('image;label;group\na;"x;y";g\nb c;z;\nd;z;'), NAMES)
    assert labels == ["x;y", "z", "z"]
    assert groups[0] == "g" and len(set(groups)) == 3


def test_labels_that_look_alike_are_one(table):
    assert set(load_labels(table("image,label\na,big coupé\nd,big\u00a0coupe\u0301 "), ["a", "d"])[0]) == {
        "big coupé"
    }


def test_an_empty_label_column(table):
    with pytest.raises(InputError, match="no label for any"):
        load_labels(table("image,label\na,\nd,"), NAMES)


def test_labels_that_differ_in_case_warn(table):
    with pytest.warns(UserWarning, match="'SUV' and 'suv'"):
        load_labels(table("image,label\na,SUV\nd,suv"), NAMES)


def test_guarded_text_is_no_formula_and_reads_back(tmp_path):
    texts = ["=1+1", "-a", "+b", "@c", "'d", "'=e", "f", 'g,"h"']
    assert not any(guard(text).startswith(tuple("=+-@")) for text in texts)
    with (path := tmp_path / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("image", "label"), *((guard(text), guard(text)) for text in texts)])
    assert load_labels(path, texts)[0] == texts

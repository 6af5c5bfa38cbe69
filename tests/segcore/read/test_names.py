import pytest

from segcore.errors import InputError
from segcore.read.names import match_names, without_mask_affix

NAMES = ["a", "sub/a", "sub/b", "v1.2", "café", "0012"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("a.JPG", "a"),
        ("sub/a", "sub/a"),
        ("SUB\\A.png", "sub/a"),
        ("C:\\photos\\sub\\a.png", "sub/a"),
        ("./b.jpg", "sub/b"),
        ("v1.2", "v1.2"),
        ("v1.2.tif", "v1.2"),
        ("cafe\u0301.jpg", "café"),
        ("12", "0012"),
        ("\u00a0a.jpg ", "a"),
    ],
)
def test_spellings(text, name):
    assert match_names([text], NAMES, "table") == [[0] if other == name else [] for other in NAMES]


def test_the_closest_spelling_wins():
    assert match_names(["other/a", "A", "a"], ["a"], "table") == [[2]]


def test_another_folder_or_ending_is_another_photo():
    with pytest.raises(InputError, match="Nothing in table matches.*'other/b'"):
        match_names(["other/b", "a.5"], NAMES, "table")


def test_leftovers_on_both_sides_warn():
    with pytest.warns(UserWarning, match="no photo: 1, such as 'hrose'.*lacks: 1, such as 'horse'"):
        assert match_names(["a", "hrose"], ["a", "horse"], "table") == [[0], []]


def test_a_bare_name_in_two_folders_is_ambiguous():
    with pytest.raises(InputError, match="'x/a' or 'y/a'"):
        match_names(["a.jpg"], ["x/a", "y/a"], "table")


def test_mask_affixes():
    marked = ["d/a_mask", "d/a-SEG", "d/mask_a", "d/a.mask", "d/a_gt"]
    assert {without_mask_affix(name) for name in marked} == {"d/a"}
    for name in ("mask", "damask", "mask_set/a", "d/_mask"):
        assert without_mask_affix(name) == name

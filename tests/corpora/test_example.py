import subprocess
import sys

import pytest

from continual_re.corpora import MAX_TEXT_CHARACTERS, DataError, Example, fingerprint

TEXT = "Ada was born in London."


def test_spans_are_characters_with_an_exclusive_end():
    example = Example(TEXT, (0, 3), (16, 22))
    assert (example.head_text, example.tail_text) == ("Ada", "London")


def test_fields_and_origin_do_not_make_rows_different():
    one = Example(TEXT, (0, 3), (16, 22), "r", {"id": 1}, "a.csv, line 2")
    assert len({one, Example(TEXT, [0, 3], [16, 22], "r")}) == 1


@pytest.mark.parametrize(
    ("span", "cause"),
    [
        ((-1, 3), "outside"),
        ((20, 24), "outside"),
        ((3, 3), "blank"),
        ((5, 2), "blank"),
        ((3, 4), "blank"),
        ((0.5, 3), "whole numbers"),
        ("Ada", "whole numbers"),
    ],
)
def test_a_bad_span_is_refused_with_its_origin(span, cause):
    with pytest.raises(DataError, match=f"^here: the head .*{cause}"):
        Example(TEXT, span, (16, 22), origin="here")


def test_text_over_the_limit_is_refused():
    assert Example("a" * MAX_TEXT_CHARACTERS, (0, 1), (1, 2)).head_text == "a"
    with pytest.raises(DataError, match="limit is 100,000"):
        Example("a" * (MAX_TEXT_CHARACTERS + 1), (0, 1), (1, 2))


def test_a_lone_surrogate_is_refused():
    with pytest.raises(DataError, match="lone surrogate"):
        Example("a b \ud83d", (0, 1), (2, 3))


def test_the_fingerprint_follows_text_spans_relation_and_order_only():
    a, b = Example("a b", (0, 1), (2, 3), "r"), Example("a b", (2, 3), (0, 1), "r")
    others = Example("a c", (0, 1), (2, 3), "r"), Example("a b", (0, 1), (2, 3), "s")
    prints = {fingerprint(rows) for rows in ([a], [b], [a, b], [b, a], others[:1], others[1:])}
    assert len(prints) == 6
    assert fingerprint([Example("a b", (0, 1), (2, 3), "r", {"id": 1}, "x")]) == fingerprint([a])


def test_importing_corpora_loads_no_heavy_library():
    code = "import sys, continual_re.corpora; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numpy", "pandas", "pooch", "requests", "openpyxl"} & set(loaded)

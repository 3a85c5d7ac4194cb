import pytest

from continual_re.corpora import DataError, as_examples


def located(text, head, tail):
    [example] = as_examples([{"text": text, "head": head, "tail": tail}], labelled=False)
    return example


def test_york_is_not_found_inside_yorkshire():
    assert located("Ann left Yorkshire for York.", "Ann", "York").tail == (23, 27)
    with pytest.raises(DataError, match="part of a longer word"):
        located("Ann left Yorkshire.", "Ann", "York")


def test_a_combining_accent_continues_its_word():
    with pytest.raises(DataError, match="part of a longer word"):
        located("Jose\u0301 met Ann.", "Jose", "Ann")


@pytest.mark.parametrize(
    ("text", "head", "tail"),
    [
        ("小明出生在北京市。", "小明", "北京"),
        ("太郎は東京に住む。", "太郎", "東京"),
        ("민수는 서울에서 산다.", "민수", "서울"),
        ("สมชายอยู่ที่กรุงเทพ", "สมชาย", "กรุงเทพ"),
        ("小明去York了。", "小明", "York"),
        ("Ann's C++ scenario", "Ann", "C++"),
        ("I ❤️York, says Ann", "Ann", "York"),
    ],
)
def test_names_are_found_where_no_space_surrounds_them(text, head, tail):
    example = located(text, head, tail)
    assert (example.head_text, example.tail_text) == (head, tail)


def test_york_is_not_found_inside_yorkshire_in_chinese_text():
    assert located("小明从Yorkshire去York了", "小明", "York").tail == (13, 17)


def test_a_name_matches_across_spacing_and_accent_composition():
    example = located("Jose\u0301 left New\u00a0York.", "Jos\u00e9", "New York")
    assert (example.head, example.tail) == ((0, 5), (11, 19))


def test_a_name_in_another_case_or_punctuation_is_taken_only_where_one_place_can_be_meant():
    example = located("Pat O’Neil saw Baden–Baden.", "pat o'neil", "Baden-Baden")
    assert (example.head, example.tail) == ((0, 10), (15, 26))
    assert located("Ann told us of the US.", "Ann", "US").tail == (19, 21)
    with pytest.raises(DataError, match="another letter case or punctuation, 2 times"):
        located("Ann told us of the US.", "Ann", "Us")


@pytest.mark.parametrize(
    ("text", "head", "cause"),
    [
        ("Annabel Lee met Bo.", [0, 10], "probably include the end"),
        ("Annabel Lee met Bo.", [0, 2], "probably count tokens"),
        ("Hi:\r\nAnnabel met Bo.", [4, 11], "a line end as one character"),
        ("😀 Annabel met Bo.", [3, 10], "UTF-16"),
    ],
)
def test_offsets_that_cut_a_word_are_refused_with_the_likely_cause(text, head, cause):
    with pytest.raises(DataError, match=f"cuts a word.*{cause}"):
        located(text, head, "Bo")


def test_offsets_may_cut_a_word_that_a_name_confirms_or_that_has_no_spaces():
    assert located("Annabel met Bo.", {"name": "Anna", "pos": [0, 4]}, "Bo").head_text == "Anna"
    assert located("小明住在北京。", [0, 2], [4, 6]).tail_text == "北京"


def test_without_offsets_the_closest_pair_is_taken():
    example = located("Rome is old. Ann came, and then Ann saw Rome.", "Ann", "Rome")
    assert (example.head, example.tail) == ((32, 35), (40, 44))


def test_of_equally_close_pairs_the_earliest_is_taken():
    assert located("Bo Ann Bo", "Ann", "Bo").tail == (0, 2)


def test_a_repeated_mention_follows_its_offsets():
    text = "Rome is old. Ann saw Rome."
    assert located(text, "Ann", [0, 4]).tail == (0, 4)
    assert located(text, "Ann", {"name": "Rome", "pos": [0, 4]}).tail == (0, 4)


def test_one_name_for_both_takes_two_occurrences():
    example = located("Smith sued Smith.", "Smith", "Smith")
    assert (example.head, example.tail) == ((0, 5), (11, 16))


def test_nested_and_overlapping_mentions_work():
    assert located("The Bank of York shut.", "Bank of York", "York").tail == (12, 16)
    example = located("New York City Hall", [0, 13], [9, 18])
    assert (example.head_text, example.tail_text) == ("New York City", "City Hall")


def test_a_mention_that_also_stands_alone_is_not_taken_from_inside_the_other():
    assert located("New York is named after York.", "New York", "York").tail == (24, 28)


@pytest.mark.parametrize(
    "pos", [[15, 18], [17, 20], [14, 16], [15, 17]], ids=["utf-16", "bytes", "inclusive", "from 1"]
)
def test_offsets_counted_another_way_are_converted(pos):
    assert located("😀 Ann met Bo, Ann said.", {"name": "Ann", "pos": pos}, "Bo").head == (14, 17)


def test_wrong_offsets_give_way_to_a_name_that_occurs_once():
    assert located("Ann met Bo.", {"name": "Ann", "start": 4, "end": 7}, "Bo").head == (0, 3)


def test_wrong_offsets_are_refused_when_the_name_cannot_settle_it():
    with pytest.raises(DataError, match="occurs 2 times"):
        located("Ann met Bo and Ann.", {"name": "Ann", "pos": [4, 7]}, "Bo")
    with pytest.raises(DataError, match="not in the text"):
        located("Ann met Bo.", {"name": "Cy", "pos": [0, 3]}, "Bo")

import pytest

from continual_re.corpora import Example, Labels, is_negative, label_key


@pytest.mark.parametrize(
    "spellings",
    [
        ["born_in", "Born_In", "born in", "BORN-IN", "bornIn", "born\u00a0in", "born\u2011in"],
        ["born_in", "\ufeffborn_in\u200b", "bo\u00adrn_in\ufe0f", "ｂｏｒｎ＿ｉｎ"],
        ["n\u00e9_\u00e0", "ne\u0301_a\u0300", "N\u00c9 \u00c0"],
        ["type_1", "type 1", "Type1"],
    ],
)
def test_spellings_have_one_key(spellings):
    assert len(set(map(label_key, spellings))) == 1


def test_labels_that_mean_different_things_have_different_keys():
    labels = ["1", "-1", "12", "1-2", "-", "_", "ne", "né", "Cause(e1,e2)", "Cause(e2,e1)"]
    assert len(set(map(label_key, labels))) == len(labels)


def test_the_negative_class_is_known_however_it_is_spelled():
    usual = ["no_relation", "no relation", "No-rel", "NA", "N/A", "NOTA", "OTHER", "None"]
    assert all(map(is_negative, [*usual, "unknown"]))
    assert not any(map(is_negative, ["per:other_family", "0", "negative", None]))


def test_a_relation_keeps_its_first_spelling_and_known_twins_stay_apart():
    labels = Labels(["born_in", "Born In", "NA", "Other"])
    given = ["BORN-IN", "Born In", "Other", "no relation", "Met", "met"]
    assert list(map(labels.name, given)) == ["born_in", "Born In", "Other", "NA", "Met", "Met"]


def test_the_declared_negative_and_the_usual_ones_are_one_class():
    labels = Labels(negative="Nothing")
    rows = [Example("a b", (0, 1), (2, 3), name) for name in ("nothing", "NA", "met", None)]
    assert [row.relation for row in labels.unified(rows)] == ["nothing", "nothing", "met", None]
    assert labels.is_negative("NOTHING") and not labels.is_negative("met")

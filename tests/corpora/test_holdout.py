from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from continual_re.corpora import Example, hold_out


def row(sentence, relation):
    return Example(f"a b {sentence}", (0, 1), (2, 3), relation)


def sizes(rows):
    return Counter(example.relation for example in rows)


ROWS = [row(f"{r}{i}", r) for r, n in {"big": 100, "ten": 10, "nine": 9}.items() for i in range(n)]


def test_the_fraction_is_held_from_each_relation_with_ten_rows():
    kept, held = hold_out(ROWS, 0.2, seed=0)
    assert sizes(held) == {"big": 20, "ten": 2}
    assert sizes(kept) == {"big": 80, "ten": 8, "nine": 9}


def test_the_choice_follows_the_seed_and_not_the_order():
    held = set(hold_out(ROWS, 0.2, seed=0)[1])
    assert set(hold_out(reversed(ROWS), 0.2, seed=0)[1]) == held
    assert set(hold_out(ROWS, 0.2, seed=1)[1]) != held


def test_a_negative_row_in_every_sentence_does_not_crowd_out_a_rare_relation():
    rows = [row(i, "NA") for i in range(200)] + [row(i, "rare") for i in range(20)]
    assert sizes(hold_out(rows, 0.2, seed=0)[1]) == {"NA": 40, "rare": 4}


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(st.integers(0, 25), st.sampled_from("aaabbc")), min_size=20, max_size=70),
    st.floats(0, 1),
)
def test_no_sentence_is_split_and_no_relation_is_emptied(pairs, fraction):
    rows = [row(*pair) for pair in pairs]
    kept, held = hold_out(rows, fraction, seed=0)
    assert Counter(kept + held) == Counter(rows)
    assert not {example.text for example in kept} & {example.text for example in held}
    assert set(sizes(kept)) == set(sizes(rows))
    assert all(sizes(rows)[relation] >= 10 for relation in sizes(held))

import json
from dataclasses import replace

import pytest

from continual_re.task_nets import RECIPES, Recipe, get_recipe


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_goes_through_json_and_keeps_its_name(name):
    settings = json.loads(json.dumps(RECIPES[name].settings()))
    assert get_recipe(settings) == RECIPES[name]
    assert get_recipe(settings).name == name


def test_a_name_says_what_was_changed_and_never_hides_kept_sentences():
    assert get_recipe("search", steps=200).name == "search with steps=200"
    assert get_recipe("fast", trainable_layers=3).name == "tuned"
    assert get_recipe("fast", trainable_layers=1).name.startswith("tuned with trainable_layers=1")
    assert get_recipe("fast", memory="sentences").name.startswith("paper with")
    assert get_recipe("fast", strategy="nearest-mean").name == "nearest-mean"


def test_another_strategy_brings_its_own_rates():
    recipe = get_recipe("fast", memory="sentences", trainable_layers=2)
    assert recipe.strategy == RECIPES["paper"].strategy
    assert get_recipe("search", memory="statistics") == RECIPES["search"]


def test_a_strategys_settings_can_be_given_to_the_recipe_in_every_way():
    expected = get_recipe("fast", support=7)
    assert (
        Recipe(support=7) == replace(Recipe(), support=7) == get_recipe({"support": 7}) == expected
    )
    assert get_recipe("search", steps=7) == get_recipe({"name": "search"}, steps=7) != expected

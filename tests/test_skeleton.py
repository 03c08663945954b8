import json

import pytest

from keras_partcrf import InputError, Skeleton

BUILT_IN = [Skeleton.lsp(), Skeleton.mpii(), Skeleton.coco()]


def test_mirror_orders_are_those_of_the_data_sets():
    assert [skeleton.mirror_order() for skeleton in BUILT_IN] == [
        [5, 4, 3, 2, 1, 0, 11, 10, 9, 8, 7, 6, 12, 13],
        [5, 4, 3, 2, 1, 0, 6, 7, 8, 9, 15, 14, 13, 12, 11, 10],
        [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15],
    ]


@pytest.mark.parametrize("skeleton", BUILT_IN)
def test_a_skeleton_survives_json(skeleton):
    assert Skeleton.from_config(json.loads(json.dumps(skeleton.get_config()))) == skeleton


@pytest.mark.parametrize(
    "arguments, message",
    [
        (([],), "one or more names"),
        ((["a", "a"],), "a more than once"),
        ((["a", "b"], [("a", "c")]), "'c', which is none of the joints"),
        ((["a", "b"], [("a", "a")]), "two different joints"),
        ((["a", "b"], [("a", "b", 0)]), "width ratio above 0"),
        ((["a", "b", "c"], [], [("a", "b"), ("a", "c")]), "a more than once"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Skeleton(*arguments)

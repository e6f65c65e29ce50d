import pytest

from limitscan import InputError
from limitscan.config.document import parse_yaml, spelling, to_plain


def test_numbers_are_decimal_and_keep_their_spelling():
    values = parse_yaml("[1e-45, 5E4, 010, .5, 125.0, +3]")
    assert values == [1e-45, 5e4, 10, 0.5, 125, 3]
    assert [spelling(value) for value in values] == ["1e-45", "5E4", "010", ".5", "125.0", "+3"]


def test_what_yaml_would_guess_at_stays_text():
    document = parse_yaml("{no: on, 2e2: 1:30, null: 2024-01-02, true: '7', 0x10: 0x10}")
    assert document == {"no": "on", "2e2": "1:30", "null": "2024-01-02", "true": "7", "0x10": "0x10"}


def test_merged_keys_give_way_to_own_and_earlier_ones():
    document = parse_yaml("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}")
    assert to_plain(document["c"]) == {"x": 3, "y": 1, "z": 2}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: the key a is already on line 1"),
        ("a:\n\tb: 1", "spaces, not tabs"),
        ("a:\xa01\nb: 2", "no-break"),
        ("blind: [*SR]", "in quotes"),
        ("a: {{mass}: 1}", "in quotes"),
        ("a: &a [*a]", "no &a"),
        ("a: 1\n---\na: 2", "several"),
        ("# nothing", "empty"),
        ("[" * 200, "nested deeper"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_cause(text, words):
    with pytest.raises(InputError, match=words):
        parse_yaml(text)

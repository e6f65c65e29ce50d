from math import inf

from limitscan.outputs.text import number


def test_an_infinite_end_keeps_its_sign():
    assert (number(-inf), number(inf)) == ("-∞", "∞")

"""Branches and loops in a TensorFlow graph, nested at random, against the same in Python."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import graph_function

# A program is an int, the name of a variable, or (kind, *parts).
programs = st.recursive(
    st.integers(0, 3) | st.sampled_from(["given", "carried"]),
    lambda part: st.tuples(st.sampled_from(["add", "cond", "loop"]), part, part, part),
    max_leaves=15,
)


class Python:
    constant = int

    def cond(self, condition, chosen, otherwise):
        return chosen() if condition else otherwise()

    def loop(self, goes_on, advance, state):
        number = 0
        while goes_on(number, state):
            number, (state, _) = number + 1, advance(number, state)
        return state, []


def value_of(ops, program, **names):
    if not isinstance(program, tuple):
        return names[program] if program in names else ops.constant(program)
    kind, *parts = program

    def part(index, **changed):
        return value_of(ops, parts[index], **{**names, **changed})

    if kind == "add":
        return (part(0) + 2 * part(1) + part(2)) % 7
    if kind == "cond":
        return ops.cond(part(0) % 2 > 0, lambda: part(1), lambda: part(2))
    count = part(0) % 3
    return ops.loop(lambda n, _: n < count, lambda n, c: (part(2, carried=c + n), []), part(1))[0]


@given(program=programs)
def test_nested_branches_and_loops(program):
    def build(ops, rows):
        return [value_of(ops, program, given=ops.length(rows), carried=ops.constant(1))]

    function = graph_function(build)
    for count in range(4):
        assert function([""] * count) == [value_of(Python(), program, given=count, carried=1)]


def test_a_branch_that_is_not_taken_does_not_run():
    def build(ops, rows):
        return [ops.cond(ops.length(rows) > 0, lambda: rows[0], lambda: ops.constant("none"))]

    function = graph_function(build)
    assert (function([]), function(["a"])) == ([b"none"], [b"a"])


def test_a_value_cannot_leave_its_branch():
    def build(ops, rows):
        leaked = []
        ops.cond(ops.length(rows) > 0, lambda: leaked.append(rows[0]) or rows, lambda: rows)
        return leaked

    with pytest.raises(AssertionError, match="outside its branch"):
        graph_function(build)

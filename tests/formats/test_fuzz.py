from itertools import islice

import pytest

from evaluation.fuzz import TARGETS, attempts


@pytest.mark.parametrize("parser", TARGETS)
def test_a_damaged_file_is_read_or_refused_without_a_traceback(parser, tmp_path):
    files = 2 if parser == "manchester" else 60  # each of those takes a process
    assert [failure for _, failure in islice(attempts(parser, tmp_path), files) if failure] == []

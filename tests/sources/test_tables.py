"""CSV and TSV as spreadsheets, pandas and people write them."""

import pytest

from stream_learner.errors import Failure
from tests.sources.reading import read


@pytest.mark.parametrize(
    "top", ["", "sep=;\n", "Tagged posts;;\n;;\n", "# exported today\nSource: the wiki\n\n"]
)
def test_what_stands_above_the_header_is_skipped(tmp_path, top):
    result = read(tmp_path, top + ' ID ;"Text";Label;\n007;green;tea;\n;;;\n;red;;\n')
    assert (result.pairs, result.rejections) == ([("green", ["tea"]), ("red", None)], [])
    assert result.documents[0].id == "007"
    assert bool(result.notes) == bool(top)


def test_columns_by_option(tmp_path):
    content = "n:Title:Body:Tags\n1:green:leaf:tea drinks\n"
    options = {"text_field": ("title", "body"), "labels_field": "tags", "id_field": "n"}
    result = read(tmp_path, content, delimiter=":", label_separator=" ", **options)
    assert result.pairs == [("green\fleaf", ["tea", "drinks"])]
    assert result.documents[0].id == "1"


def test_quoted_newlines_and_long_cells(tmp_path):
    long = "word " * 200_000
    result = read(tmp_path, f'text,labels\r\n"a\r\n\r\n""b""",tea\r\n{long},bus\r\n')
    assert result.pairs == [('a\n\n"b"', ["tea"]), (long, ["bus"])]
    assert [document.id for document in result.documents] == [2, 5]


@pytest.mark.parametrize("bad", ['"open,x', "a,b,c", "short", '"a"b,x'])
@pytest.mark.parametrize("after", ["red", '"red"'])
def test_a_broken_row_costs_only_itself(tmp_path, bad, after):
    result = read(tmp_path, f"text,labels\n{bad}\ngreen,tea\n{after},bus\n")
    assert result.pairs == [("green", ["tea"]), ("red", ["bus"])]
    assert result.rejected_lines == [2]


def test_unquoted_tsv_keeps_its_quotes(tmp_path):
    result = read(tmp_path, 'text\tlabels\n"Best" tea\ttea\n"open\tbus\nlast\tend\n')
    assert result.pairs == [('"Best" tea', ["tea"]), ('"open', ["bus"]), ("last", ["end"])]


def test_two_stray_quotes_in_tsv_do_not_fuse_rows(tmp_path):
    result = read(tmp_path, 'text\tlabels\n"open\ttea\nmid\tx\npan 9"\tbus\n')
    assert result.pairs == [('"open', ["tea"]), ("mid", ["x"]), ('pan 9"', ["bus"])]


@pytest.mark.parametrize(
    "cell",
    [
        "a,b",
        "a; b;",
        "a | b",
        "a\nb",
        '[""a"", ""b""]',
        "['a', 'b']",
        "['a' 'b']",
        '[""a"" ""b""]',
        "('a', 'b')",
        "{'a', 'b'}",
        "{a,b}",
        "[a, b]",
        "<a><b>",
        "__label__a __label__b",
    ],
)
def test_the_ways_to_write_two_labels(tmp_path, cell):
    assert read(tmp_path, f'text,labels\nx,"{cell}"\n').pairs == [("x", ["a", "b"])]


def test_a_label_with_a_space_stays_whole(tmp_path):
    result = read(tmp_path, "text,labels\nx,green tea\ny,=1+1\n")
    assert result.pairs == [("x", ["green tea"]), ("y", ["=1+1"])]


def test_the_lines_inside_a_rejected_row_do_not_become_documents(tmp_path):
    result = read(tmp_path, 'text,labels\n"one\ntwo, three\nfour",a,b\nred,bus\n')
    assert (result.pairs, result.rejected_lines) == ([("red", ["bus"])], [2])


def test_two_possible_separators_stop_the_run_until_one_is_named(tmp_path):
    content = 'text,labels\nx,"Cooking, French"\ny,tea|bus\n'
    with pytest.raises(Failure, match=r"line 3: .*'tea\|bus'.*--label-separator"):
        read(tmp_path, content)
    labels = [labels for _, labels in read(tmp_path, content, label_separator="|").pairs]
    assert labels == [["Cooking, French"], ["tea", "bus"]]
    assert read(tmp_path, content, label_separator="none").pairs[1] == ("y", ["tea|bus"])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("title,tags\nx,y\n", {}, "no column named 'text'.*'title,tags'"),
        ("text,Text\nx,y\n", {}, "two columns named 'text'"),
        ("a,labels\nx,y\n", {"text_field": ("a", "b")}, "no column 'b'"),
    ],
)
def test_a_header_that_does_not_fit(tmp_path, content, options, message):
    with pytest.raises(Failure, match=message):
        read(tmp_path, content, "table.csv", **options)

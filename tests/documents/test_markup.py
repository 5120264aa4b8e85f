"""HTML is read as the text that a person sees, and plain text keeps its words."""

import html

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_learner.documents.markup import MOST_TAGS, visible_text, visible_texts
from stream_learner.documents.strings import pack_strings, parted
from tests.support.mail import WRAPPERS

SEEN = {
    # Fragments
    "My <b>card</b> is lost": "My card is lost",
    "my <b>card is lost": "my card is lost",
    "Hello,<br>my card<br/>Thanks": "Hello,\nmy card\nThanks",
    "Hello <br>\nmy card": "Hello\nmy card",
    "Hello <br> <br> my card": "Hello\nmy card",
    "one</br>two": "one\ntwo",
    "one<p>two": "one\ntwo",
    "<p>one<p>two": "one\ntwo",
    "<p>(one)": "(one)",
    "<P ALIGN=left>one<BR>two": "one\ntwo",
    "<div> one </div>": "one",
    "one <div> <p> two </p> </div> three": "one\ntwo\nthree",
    "\ufeff<p> one </p>\n": "one",
    "Lost card\n<div>\n  where is it?\n</div>\nsent from a phone": (
        "Lost card\nwhere is it?\nsent from a phone"
    ),
    'see <a href="https://example.com/?a=1&b=2" title="a > b">this</a> page': "see this page",
    'my card <img src="cid:1" alt="logo">': "my card",
    "<!--StartFragment-->my card<!--EndFragment-->": "my card",
    '<p>cut short <a href="https://exa': "cut short",
    "<p>卡片<b>丢了</b></p>": "卡片丢了",
    '<div dir="ltr"> my card </div>\nsent from a phone': "my card\nsent from a phone",
    'see <a href="https://example.com/a"> this </a> page': "see this page",
    'my <span style="color: red"> card </span> is lost': "my card is lost",
    # Where words part
    "<p>un<b>believ</b><span>able</span> a<wbr>b</p>": "unbelievable ab",
    "<ul><li>one<li>two</ul>three": "one\ntwo\nthree",
    "<table><tr><th>one<td>two</td><tr><td>three</table>": "one\ntwo\nthree",
    '<p>one<span style="display: block">two</span>three</p>': "one\ntwo\nthree",
    "<p>one\n   two</p><pre>three\nfour</pre>": "one two\nthree\nfour",
    "<p>caf&eacute;&nbsp;&amp; can&#39;t &#x1F375; &lt;p&gt;x&lt;/p&gt;</p>": (
        "café & can't 🍵 <p>x</p>"
    ),
    '<meta charset="koi8-r"><p>café</p>': "café",
    # What is not shown
    "<title>no</title><script>if (a<b) no('</p>')</script><p>yes</p><!-- no -->": "yes",
    "<style>p {color: red}</style>yes": "yes",
    "<html><head><meta name=a><body>yes</body></html>too": "yes\ntoo",
    "<!--[if mso]><p>no</p><![endif]--><!--[if !mso]><!--><p>yes</p><!--<![endif]-->": "yes",
    "<p><![if !supportLists]>1. <![endif]>yes<o:p></o:p></p><xml><o:a>96</o:a></xml>": "1. yes",
    '<div style="DISPLAY: none !important"><p>no</p></div><p hidden>no</p>yes': "yes",
    '<div style="max-height:0px;overflow:hidden">no</div><p style="opacity:0">no</p>yes': "yes",
    '<p style="opacity:0.9;line-height:0;overflow:hidden">yes</p>': "yes",
    '<div style="font-size:0">no<p style="font-size:14px">yes</p></div>': "yes",
    '<td style="font-size:0">no<p style="font: 14px/20px Arial">yes</p></td>': "yes",
    '<div style="font:0/0 a">no<font size="2">yes</font></div>': "yes",
    '<div style="visibility:hidden">no<p style="visibility:visible">yes</p></div>': "yes",
    "<style>@media (max-width:9px){.a{top:0} .wide{display:none}} /* } */ p.x,.pre{display:none}"
    '</style><p class="a pre">no</p><p class="wide">yes</p><p class=x>no</p>': "yes",
    "<p>yes</p><style>p {color: r": "yes",
    # Plain parts
    "Why <div> and <b>?\f<p>my card</p>\fa < b": "Why <div> and <b>?\fmy card\fa < b",
    "The <script> tag\n<p>List<String> from <al@example.com>, a < b</p>": (
        "The <script> tag\nList<String> from <al@example.com>, a < b"
    ),
    "<p>a <custom>word</custom></p>": "a word",
}
PLAIN = [
    "How do I centre a <div>?",
    "<div> is not centred",
    "<div> or <span>",
    "<div>s and <span>s are <p>-like",
    "What is the difference between <b> and </b> tags?",
    "<b> and </b> tags do nothing",
    "Must I close <p> with </p>",
    "Is an empty <p></p> valid? Or <b>...</b>, or <i>/</i>?",
    'Is it "<br>" or (<br/>) or <br />, and what of "</p>"?',
    'I wrote <div class="a">hello</div> but why not <p>hello</p>?',
    "My <ul><li> list has no bullets",
    'Why does <a href="x"> not open, nor <img src="a.png"> show?',
    '<input type="file"> does not open',
    "<script>alert(1)</script> runs in the name field",
    "Why is <title>Home</title> ignored in <head>?",
    "Why is `<p>hello</p>` bold?\n```\n<div>\n<b>x</b>\n</div>\n```",
    "List<String> and Map<K, V>, Vec<Option<u8>>, Box<B>::new, List<Table>x, Foo<Bar<A>>y",
    "if a < b and c > d, or a<b and c>d, or i<p>=0, or x<a>y <3",
    "From: Alice <alice@example.com>\nSee <https://example.com/a>\n> quoted",
    "usage: cp <source> <path>/bin\n<table>\n<b>",
    "<!DOCTYPE html> is needed? What is <!-- for, and &nbsp; or AT&T",
    "<error><reason>timeout</reason></error>",
    "如何让<div>居中",
    "#include <stdio.h>\ncout << a << b;",
]


@pytest.mark.parametrize("text", SEEN)
def test_html_gives_what_is_seen(text):
    assert visible_text(text) == SEEN[text]


@pytest.mark.parametrize("text", PLAIN)
def test_plain_text_stays_as_it_is(text):
    assert visible_text(text) == text


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_text_comes_back_from_any_mail(wrapper):
    for text in [*PLAIN, "Where's my €5?", "?"]:
        assert visible_text(WRAPPERS[wrapper](text)).split() == text.split()


PIECES = "<p> </p> <b> </b> <!-- --> <style> </style> <pre> < > & ; é a \n \f \0 ` <td </html>"
SOUP = st.lists(st.sampled_from([*PIECES.split(" "), " ", "<p hidden>"]), max_size=12).map("".join)


@given(st.lists(SOUP, max_size=6))
def test_a_text_is_read_alike_in_any_batch(texts):
    together = parted(visible_texts(pack_strings(texts)))
    assert [each.decode() for each in together] == list(map(visible_text, texts))


@given(st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1))
def test_any_escaped_word_comes_back(word):
    assert visible_text(f"<p>{html.escape(word)}</p>") == word


def test_words_outlast_deep_nesting_and_a_large_picture():
    deep = "<div><b>" * 20_000 + "my card" + "</i>" * 20_000 + "<p>is lost"
    assert visible_text(deep) == "my card\nis lost"
    assert visible_text(f'<p><img src="data:{"A" * 12_000_000}">my card</p>') == "my card"


def test_reading_stops_at_the_limit_on_tags():
    assert visible_text("<p>a" * MOST_TAGS + "<p>beyond").split() == ["a"] * MOST_TAGS

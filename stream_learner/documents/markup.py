"""Tells HTML from plain text that mentions tags, and replaces it by what a person would see."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from threading import Thread

from stream_learner.documents.strings import Strings, pack_strings, rewritten

#: The parser puts this between a record's text fields. Each is judged by itself.
_BETWEEN_FIELDS = "\f"
#: A text with HTML is read up to this many tags and entities, which take about a second.
MOST_TAGS = 250_000
_WITHIN_LIMIT = re.compile(rf"(?:[^<&]*+[<&]){{0,{MOST_TAGS}}}+[^<&]*+")

# Names such as `input`, `title` or `object` are left out: they are as often a placeholder, XML or
# a type. So is mixed case, as in `List<Table>`.
_NAMES = (
    "a|abbr|article|aside|b|big|blockquote|body|br|center|cite|code|dd|del|div|dl|dt|em|figure|"
    "font|footer|h[1-6]|head|hr|html|i|img|ins|kbd|li|main|mark|nav|o:p|ol|p|pre|s|section|small|"
    "span|strike|strong|sub|sup|table|tbody|td|th|thead|tr|tt|u|ul"
)
_NAME = f"(?:{_NAMES}|{_NAMES.upper()}|Br|Div|Html|Body)"
_ATTRIBUTES = r"(?:\s(?=[^<>=]*+=)[^<>]*+|\s*+/?)"
_LINK_OR_STYLE = r"""(?:href=["']https?:|style=["'][\w-]++:)"""
_OPENING, _CLOSING, _BREAK = rf"{_NAME}{_ATTRIBUTES}>", rf"/{_NAME}\s*+>", r"(?i:br)\s*+/?>"
_SPACED = r"[^\W\u0e00-\u0eff\u2e80-\ud7af]"  # a letter of a script that puts spaces around a tag
_LINE_START, _LINE_END, _NO_PLURAL = r"(?<!.<)", r"[ \t\r]*+\n", r"(?!s\b)"
#: A tag that is mentioned stands apart, as a word does. One that is used touches its text, or has
#: a line to itself. Each pattern goes on from a `<`, and is filed under an example.
_USES = {
    "my <b>card": rf"(?<!\w<){_OPENING}{_NO_PLURAL}(?:{_SPACED}|&#?\w)",
    "<p>(one)": rf"{_LINE_START}{_OPENING}(?:<{_OPENING}){{0,20}}+{_NO_PLURAL}(?:[^\s<,.?:/-]|<!)",
    "<p><font size=2>": rf"{_LINE_START}{_OPENING}<{_NAME}\s[^<>=]*+=",
    "<div dir=ltr> one </div>": rf"{_LINE_START}{_NAME}\s[^<>=]*+=[^<>]*+>[^<]*+<{_CLOSING}",
    "<b style='a:b'> one </b>": rf"{_NAME}\s(?=[^<>]*?{_LINK_OR_STYLE})[^<>]*+>[^<]*+<{_CLOSING}",
    "one.</p>": rf"""(?:(?<=\w<)|(?<=[\w ][^\s<>"'(/]<)|(?<=\w[^\s<>]{{2}}<)){_CLOSING}""",
    "</p> </div>": rf"{_CLOSING}\s*+<{_CLOSING}",
    "one,<br>": rf"""(?<=[^\s"'(]<)(?:/?{_BREAK}|[pP]>{_SPACED})""",
    "<br> <br>": rf"{_BREAK}(?:[ \t]*+<{_BREAK}|{_LINE_END})",
    "<div>\n one </div>": rf"{_LINE_START}(?:{_OPENING}|{_CLOSING}){_LINE_END}[^<]*+<{_CLOSING}",
    "<img src='a'>\n": rf"""(?i:img)\s++(?=[^<>]*?(?i:src)=["'])[^<>]*+>(?:{_LINE_END}|\Z)""",
    "<!doctype html><html>": r"(?i:!doctype\s++html)[^<>]*+>\s*+<",
    "<!--start-->one": rf"!--[^<>]*?-->{_SPACED}",
    "<style>p {}</style>": r"(?i:style)[^<>]*+>\s*+(?:<!--)?[^<{]*+\{[^<]*+</(?i:style)>",
}
_TAG_IN_USE = re.compile(f"<(?:{'|'.join(_USES.values())})")
_STARTS_WITH_TAG = re.compile(rf"[\s\ufeff]*+<(?:{_OPENING}|[!?]|(?i:meta)\s)")
_ENDS_WITH_TAG = re.compile(rf"<(?:{_CLOSING}|{_BREAK})\Z")
_ANY_TAG = re.compile(rf"<(?:/?{_NAME}[\s/>]|!|(?i:style|/?br))".encode())
#: Code in a sentence: between backticks, or a block that stands where a word would.
_BACKTICKS = re.compile(r"`[^`]++`")
_QUOTED_BLOCK = re.compile(r"<(?<=[a-z] <)(div|p|li|td|h[1-6])\b[^<>]*+>[^<\n]*+</\1>(?= [a-z]|\?)")


def is_html(text: str) -> bool:
    if _STARTS_WITH_TAG.match(text) and _ENDS_WITH_TAG.search(text.rstrip()[-20:]):
        return True
    return bool(_TAG_IN_USE.search(_QUOTED_BLOCK.sub("", _BACKTICKS.sub(" ", text))))


def visible_texts(texts: Strings) -> Strings:
    data = texts.data.tobytes()
    if b"<" not in data or not (rows := list(_rows_with_html(data, texts.starts.tolist()))):
        return texts

    def rewrite() -> Strings:
        # Only a stream with HTML pays for importing its parser.
        from stream_learner.documents.html import Reader

        reader = Reader()

        def visible(text: str) -> str:
            parts = (reader.read(each) if is_html(each) else each for each in _fields(text))
            return _BETWEEN_FIELDS.join(parts)

        return rewritten(texts, rows, visible)

    return _on_new_thread(rewrite)


def visible_text(text: str) -> str:
    return visible_texts(pack_strings([text])).data.tobytes().decode() if "<" in text else text


def _rows_with_html(data: bytes, starts: list[int]) -> Iterator[int]:
    end = 0
    while tag := _ANY_TAG.search(data, end):
        row = bisect_right(starts, tag.start()) - 1
        end = starts[row + 1]
        if any(map(is_html, _fields(data[starts[row] : end].decode()))):
            yield row


def _fields(text: str) -> list[str]:
    if len(text) > MOST_TAGS and (within := _WITHIN_LIMIT.match(text)):
        text = within[0]
    return text.split(_BETWEEN_FIELDS, 100)


def _on_new_thread(work: Callable[[], Strings]) -> Strings:
    """lxml keeps each name of a tag or an attribute that a thread has met until that thread ends,
    and in a stream they never stop coming. An executor takes no work once the main thread ends."""
    outcome: Future[Strings] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=run, name="html").start()
    return outcome.result()

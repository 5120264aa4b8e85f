"""The text that a person sees of some HTML. lxml parses; no tree is built."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from lxml import etree

_NEVER_SHOWN = {"desc", "iframe", "noembed", "noframes", "script", "style", "template", "title"}
_NEVER_SHOWN |= {"xml"}  # Outlook's settings
_BLOCKS = set(
    re.findall(
        r"\w+",
        "address article aside blockquote body br button caption center dd details div dl dt "
        "fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr html img input legend "
        "li main nav ol option p pre section select summary table td textarea th tr ul",
    )
)
#: Stands for the end of a line until white space is collapsed. The parser never gives one.
_LINE_END = "\0"

#: The parser's time for a closing tag grows with the depth, so it starts afresh beyond this.
_DEEPEST = 400
_PIECE = re.compile(r"(?:<?[^<]*+){1,200}+")
#: Styles are the slowest part. These characters of style sheets, and these elements, are enough.
_MOST_CSS, _MOST_STYLED = 200_000, 15_000

#: What follows a word, as in `write to <alice@example.com>` or `the <script> tag`, and has no
#: attribute's value. It is text, unless it is closed or is one of those that need not be.
_PERHAPS_TEXT = re.compile(r"<(?:(?<=[^>\s]<)|(?<=[^>\s] <))([a-zA-Z][^\s<>=]*+)[^<>=]*+>")
_OFTEN_UNCLOSED = _BLOCKS | {"a", "b", "em", "font", "i", "span", "strong", "u", "wbr"}
_CLOSED = re.compile(r"</([^\s<>]++)")

_DECLARATION = re.compile(
    r";\s*+(display|visibility|opacity|overflow|(?:max-)?height|font(?:-size)?)\s*+:\s*+([^;!\s]*)"
)
_CSS_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_SIMPLE_SELECTOR = re.compile(r"\w*+[.#][\w-]++")
_ZERO = re.compile(r"(?:0++\.?0*+|\.0++)[a-z%]*+")
_TINY = re.compile(rf"1p[xt]|{_ZERO.pattern}")


class _Look(NamedTuple):
    """How an element's text shows. A child can undo `invisible` and `tiny`, but not `removed`."""

    removed: bool = False
    invisible: bool = False
    tiny: bool = False


class Reader:
    """Reads one text at a time. The other public methods are for the parser to call."""

    def __init__(self) -> None:
        # Without `huge_tree` it would stop at a long attribute, such as an inline picture.
        self._parser = etree.HTMLParser(target=self, huge_tree=True)

    def read(self, html: str) -> str:
        self._parts: list[str] = []
        self._open = [("", _Look(), False)]  # each with whether it ends a line
        self._rules: dict[str, dict[str, str]] = {}
        self._css: list[str] = []
        self._css_left, self._styled_left, self._preformatted = _MOST_CSS, _MOST_STYLED, 0
        html = _with_text_escaped(html).replace("</br>", "<br>")  # as browsers take it
        html = html.replace("\0", "").replace("\r", " ")  # each would cost the parser a call
        for piece in _PIECE.findall(html):
            if len(self._open) > _DEEPEST:
                self._parser.close()
            self._parser.feed(piece)
        self._parser.close()
        lines = " ".join("".join(self._parts).split()).split(_LINE_END)
        return "\n".join(filter(None, map(str.strip, lines)))

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        look, block = self._open[-1][1], tag in _BLOCKS
        if tag in _NEVER_SHOWN:
            look = _Look(removed=True)
        elif attributes and self._styled_left and not look.removed and tag not in ("html", "body"):
            self._styled_left -= 1
            style = self._style(tag, attributes)
            look = _styled(look, style) if style else look
            block |= style.get("display", "inline") != "inline"
        block &= not look.removed
        self._open.append((tag, look, block))
        self._preformatted += tag == "pre"
        if block:
            self._parts.append(_LINE_END)

    def end(self, _: str) -> None:
        if len(self._open) > 1:
            tag, _look, block = self._open.pop()
            self._preformatted -= tag == "pre"
            if tag == "style":
                self._take_rules()
            elif block:
                self._parts.append(_LINE_END)

    def data(self, text: str) -> None:
        tag, look, _ = self._open[-1]
        if tag == "style":
            self._css.append(text)
        elif True not in look:
            self._parts.append(text.replace("\n", _LINE_END) if self._preformatted else text)
        elif not look.removed:  # it still parts its neighbours
            self._parts.append(" ")

    def close(self) -> None:
        del self._open[1:]

    def _style(self, tag: str, attributes: Mapping[str, str]) -> dict[str, str]:
        style = {"display": "none"} if "hidden" in attributes else {}
        if tag == "font" and "size" in attributes:  # a step from 1 to 7, and all are legible
            style["font-size"] = "medium"
        if self._rules:
            names = [f".{each}" for each in attributes.get("class", "")[:500].lower().split()]
            for name in (*names, f"#{attributes.get('id', '').lower()}"):
                style |= self._rules.get(name, {}) | self._rules.get(tag + name, {})
        if "style" in attributes:
            style.update(_DECLARATION.findall(";" + attributes["style"].lower()))
        return style

    def _take_rules(self) -> None:
        """Those for one class or id, which is how mail hides things. Not those under `@media`."""
        css, self._css = "".join(self._css)[: self._css_left], []
        self._css_left -= len(css)
        depth = 0
        for rule in _CSS_COMMENT.sub("", css.lower()).split("}"):
            *heads, body = rule.split("{")
            if depth == 0 and len(heads) == 1 and (style := dict(_DECLARATION.findall(f";{body}"))):
                for selector in map(str.strip, heads[0].rpartition(";")[2].split(",")):
                    if _SIMPLE_SELECTOR.fullmatch(selector):
                        self._rules.setdefault(selector, {}).update(style)
            depth = max(depth + len(heads) - 1, 0)


def _styled(parent: _Look, style: dict[str, str]) -> _Look:
    flat = any(_ZERO.fullmatch(style.get(name, "")) for name in ("height", "max-height"))
    size = style.get("font-size", style.get("font"))
    return _Look(
        removed=style.get("display") == "none"
        or bool(_ZERO.fullmatch(style.get("opacity", "")))
        or (flat and style.get("overflow") == "hidden"),
        invisible=style["visibility"] == "hidden" if "visibility" in style else parent.invisible,
        tiny=parent.tiny if size is None else bool(_TINY.fullmatch(size.partition("/")[0])),
    )


def _with_text_escaped(html: str) -> str:
    closed = set(_CLOSED.findall(html.lower())) if _PERHAPS_TEXT.search(html) else set()

    def escaped(tag: re.Match[str]) -> str:
        name = tag[1].lower().rstrip("/")
        is_tag = name in closed or name in _OFTEN_UNCLOSED or re.fullmatch(r"\w{1,3}:\w+", name)
        return tag[0] if is_tag else f"&lt;{tag[0][1:]}"

    return _PERHAPS_TEXT.sub(escaped, html)

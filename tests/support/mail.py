"""A text inside the kinds of HTML that mail programs and helpdesks make. None adds a seen word."""

from html import escape

_OUTLOOK = """<html xmlns:o="urn:schemas-microsoft-com:office:office"><head>
<meta http-equiv="Content-Type" content="text/html; charset=utf-8">
<style><!--
@font-face {font-family:Calibri;}
p.MsoNormal, li.MsoNormal {margin:0cm; font-size:11.0pt;}
--></style><!--[if gte mso 9]><xml><o:shapedefaults v:ext="edit" spidmax="1026" /></xml><![endif]-->
</head><body lang=EN-GB><div class=WordSection1>
<p class=MsoNormal><span style='color:black'>TEXT<o:p></o:p></span></p>
<p class=MsoNormal><o:p>&nbsp;</o:p></p></div></body></html>"""

_NEWSLETTER = """<!DOCTYPE html>
<html><head><title>Message from your bank</title><style>.preview {display: none}</style>
<script type="application/ld+json">{"action": "view transfer"}</script></head><body>
<span class="preview">Your card statement is ready</span>
<div style="display:none;max-height:0;overflow:hidden">Top up today&zwnj;&nbsp;&zwnj;&nbsp;</div>
<table role="presentation" width="100%"><tr><td style="font-size:0px;padding:20px">
  <div style="font-size:14px">
    TEXT
  </div>
</td></tr></table><img src="https://example.com/open.gif" width="1" height="1"></body></html>"""


def _pasted(text):
    """An editor's spans, which begin and end inside words."""
    pieces = (escape(text[start : start + 7]) for start in range(0, len(text), 7))
    return "".join(f'<span style="font-weight:400">{piece}</span>' for piece in pieces)


WRAPPERS = {
    "helpdesk": lambda text: f'<div class="comment" dir="auto"><p>{escape(text)}</p><br></div>',
    "outlook": lambda text: _OUTLOOK.replace("TEXT", escape(text)),
    "newsletter": lambda text: _NEWSLETTER.replace("TEXT", escape(text)),
    "pasted": _pasted,
    "unclosed": lambda text: f"<P><FONT FACE=Arial>{escape(text).replace(' ', '&nbsp;')}",
    "breaks": lambda text: "<br>".join(escape(text).split(" ", 3)) + "<br>",
}

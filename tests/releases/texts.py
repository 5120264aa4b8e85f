"""Made-up documents. Their spelling is of the kinds that a new tokeniser would read otherwise."""

import random

TOPICS = {
    "bread": "rye sourdough starter crust loaf baker's proofing",
    "tea": "green leaves steeping oolong kettle 緑茶を淹れる 🍵",
    "code": "C++ C# .NET compiler linker pointer snake_case",
    "travel": "İstanbul ferry passport Straße 서울에서 layover hostel",
    "garden": "compost seedling trellis mulch re-potting aphids hose",
    "poetry": "sonnet stanza rhyme قَصِيدَة metre couplet élégie",
    "colour": "ochre crimson pigment palette tint Acme™ varnish",
    "color": "ochre crimson hue swatch gradient shade dye",
    "misc": "sundry leftover odds ends whatnot assorted spare",
}
VOCABULARY = [
    {"label": "food", "names": ["food and drink"]},
    {"label": "bread", "names": ["bread", "loaf"], "parents": ["food"], "groups": ["kitchen"]},
    {"label": "tea", "names": ["tea"], "description": "a drink of leaves", "parents": ["food"]},
    {"label": "sailing", "names": ["sailing", "dinghy"], "groups": ["outdoors"]},
]
#: The settings that read what `with_metadata` adds.
METADATA_FIELDS = {
    "category_field": "desk",
    "number_field": "amount",
    "weight_field": "weight",
    "vector_field": "vector",
}


def picker(seed):
    uniform = random.Random(seed).random  # the one method that every Python version keeps
    return lambda items: items[int(len(items) * uniform())]


def documents(count, seed):
    pick = picker(seed)
    for number in range(count):
        labels = sorted({pick(list(TOPICS)) for _ in range(pick([1, 1, 2]))})
        words = [pick(TOPICS[label].split()) for label in labels for _ in range(3)]
        words += [pick(["the", "a", "how"]), f"n{pick(range(400))}"]
        document = {"id": f"{seed}-{number}", "text": " ".join(words), "labels": labels}
        yield document | ({"features": {f"shelf={labels[0]}": 1.5}} if number % 9 == 4 else {})


def exam():
    """Two words of a label and a stray one, so that P@1 has room to rise and to fall."""
    pick = picker(0)
    for number in range(5000):
        label, stray = pick(list(TOPICS)), pick(list(TOPICS))
        words = [pick(TOPICS[each].split()) for each in (label, label, stray)]
        words.insert(pick(range(3)), words.pop())
        yield {"id": number, "text": " ".join(words), "labels": [label]}


def with_metadata(documents):
    """Each field says something of the first label."""
    pick = picker(0)
    for document in documents:
        place = list(TOPICS).index(document["labels"][0])
        yield document | {
            "desk": f"desk {(place + pick([0, 0, 1])) % 3}",
            "amount": 3**place * pick([1, 2, 5]),
            "weight": pick([1, 1, 0.5]),
            "vector": [pick(range(-4, 5)) / 4 + (axis == place % 8) for axis in range(8)],
        }


def question(document):
    return {key: value for key, value in document.items() if key != "labels"}


def late_label(document):
    return {"id": document["id"], "labels": document["labels"]}

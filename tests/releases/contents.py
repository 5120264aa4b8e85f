"""What a model holds and how well it answers, found alike by the release that made it and today."""

import xxhash

from tests.releases import texts

#: What `make.COMMANDS` call the labels that they change.
NEW_NAMES = {"colour": "color", "code": "software"}


def fields_of(folder):
    """The field settings that a stored model was taught with."""
    return texts.METADATA_FIELDS if folder.name == "hybrid-vocabulary" else {}


def as_taught(folder, documents):
    return list(texts.with_metadata(documents) if fields_of(folder) else documents)


def edges(inspect):
    """Each label's examples, its definition, and the number and hash of the words it has edges to.

    `inspect` takes that command's options, and gives its JSON."""
    everything = ["--top", "1000000"]
    overview = inspect(*everything)
    labels = {label for label, _ in overview["frequent_labels"]}
    if "defined_labels" in overview:
        labels |= {row["label"] for row in texts.VOCABULARY}
    found = inspect(*everything, *(f"--label={label}" for label in sorted(labels)))["labels"]
    for facts in found.values():
        words = sorted(word for word, _ in facts["features"])
        facts["features"] = [len(words), xxhash.xxh3_64_hexdigest("\n".join(words).encode())]
    return found


def p_at_1(predictions):
    """Of the answers to `texts.exam`."""
    hits = [
        entry["label"] in (label, NEW_NAMES.get(label))
        for prediction, question in zip(predictions, texts.exam(), strict=True)
        for entry in prediction["ranking"][:1]
        for label in question["labels"]
    ]
    return sum(hits) / len(predictions)

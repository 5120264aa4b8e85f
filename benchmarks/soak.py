"""Half an hour on a real broker, watching a learner and a predictor for leaks.

The stream is cooking, over and over, with new ids and with words and labels that never repeat,
so the model stays at its memory ceiling. Some labels come late, some never, and some records are
unusable. The predictor reloads each snapshot, and both are scraped and asked over HTTP.
"""

import time
from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np
import orjson
from confluent_kafka import Producer
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import common
from benchmarks.live import own_cluster, require_alive
from tests.support.daemon import Daemon
from tests.support.deployment import Deployment
from tests.support.kafka_jars import LEAN_JVM
from tests.support.web import request

NEW_WORDS = 20
SAMPLE_SECONDS = 10
WATCHED = {
    "rss_bytes": "process_resident_memory_bytes",
    "open_files": "process_open_fds",
    "model_bytes": "stream_learner_model_memory_bytes",
    "evictions": "stream_learner_evictions_total",
    "predictions": "stream_learner_predictions_total",
}


def stream(documents: list[dict]) -> Iterator[bytes]:
    for number, document in enumerate(cycle(documents)):
        noise = " ".join(f"n{number}x{word}" for word in range(NEW_WORDS))
        content = {"id": number, "text": f"{document['text']} {noise}"}
        labels = {"id": number, "labels": document["labels"]}
        if number % 100 == 0:
            yield b"{unusable %d" % number
        elif number % 100 == 1:
            yield orjson.dumps(content | {"labels": [f"label-{number}"]})
        elif number % 10 == 2:
            yield orjson.dumps(content)
        elif number % 10 == 3:
            yield from (orjson.dumps(content), orjson.dumps(labels))
        else:
            yield orjson.dumps(content | labels)


def sample(daemon: Daemon) -> dict:
    require_alive(daemon)
    request(daemon.port, "/predict", b'{"text": "how long to proof a sourdough loaf"}')
    families = text_string_to_metric_families(daemon.get("/metrics")[1].decode())
    values = {series.name: series.value for family in families for series in family.samples}
    return {key: int(values.get(name, 0)) for key, name in WATCHED.items()}


def row(role: str, samples: list[dict]) -> list:
    thirds = np.array_split([each["rss_bytes"] / common.MIB for each in samples], 3)
    files = np.array_split([each["open_files"] for each in samples], 3)
    return [
        role,
        samples[-1]["predictions"],
        *(float(np.median(third)) for third in thirds),
        max(float(third.max()) for third in thirds),
        " / ".join(f"{np.median(third):.0f}" for third in files),
    ]


def main() -> None:
    parser = common.arguments(__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=int, default=400, help="records a second to the learner")
    parser.add_argument("--max-memory", default="64MiB")
    options = parser.parse_args()
    documents = list(common.read_documents(common.data_file(options.data, "cooking", "train")))
    labelled, queries = stream(documents), cycle(documents)
    with (
        own_cluster(LEAN_JVM) as (_, kafka, folder),
        Deployment(kafka, folder, http_predict=True) as site,
    ):
        settings = {"max_memory": options.max_memory, "snapshot_interval": 30, "join_window": 5000}
        daemons = {"learner": site.learner(**settings).wait_ready()}
        kafka.produce(site.documents, islice(labelled, 100))  # a predictor waits for a model
        daemons["predictor"] = site.predictor("predictor").wait_ready()
        samples: dict[str, list] = {role: [] for role in daemons}
        producer, began = Producer(kafka.config), time.monotonic()
        for second in range(1, round(options.minutes * 60) + 1):
            for record in islice(labelled, options.rate):
                producer.produce(site.documents, record)
            for document in islice(queries, options.rate // 4):
                producer.produce(site.queries, orjson.dumps({"text": document["text"]}))
            producer.flush()
            time.sleep(max(0, began + second - time.monotonic()))
            if second % SAMPLE_SECONDS == 0:
                for role, daemon in daemons.items():
                    samples[role].append(sample(daemon))
                rss = {role: taken[-1]["rss_bytes"] >> 20 for role, taken in samples.items()}
                print(f"{second} s, RSS in MiB: {rss}", flush=True)

    table = {
        "title": f"A soak of {options.minutes:g} minutes",
        "method": f"{options.rate} records a second on a real broker: cooking with {NEW_WORDS} "
        f"never-repeated words in each document, ever-new labels, late labels and unusable "
        f"records; `--max-memory {options.max_memory}`, a snapshot every 30 s. RSS is the whole "
        f"process, sampled every {SAMPLE_SECONDS} s; each third of the run gives its median.",
        "columns": [
            *("process", "predictions", "RSS MiB, first third", "second", "last", "highest"),
            "open files by third",
        ],
        "rows": [row(role, taken) for role, taken in samples.items()],
    }
    # One line for each series, every sixth sample: enough to see the shape.
    series = {
        role: {key: " ".join(str(each[key]) for each in taken[5::6]) for key in WATCHED}
        for role, taken in samples.items()
    }
    print(common.write_result("soak", {"by_minute": series, "tables": [table]}, options.results))


if __name__ == "__main__":
    main()

"""The fault run: SIGKILL learners, predictors and brokers under load, then audit the topics.

The seed fixes who is killed and at which point of the input; the rest is the scheduler's doing.
So no kill is taken on trust. It counts once an answer appears that was made after it, to input
that was there before it; and it counts as inside a transaction if the dead process's own flag
says so. The run goes on until enough kills count.

The input has JSON and Avro, late labels, partial feedback and label commands, and the model has a
ceiling that it keeps meeting. The run fails unless each of these is seen to have happened.

With --broken, predictions are committed apart from the journal and the offsets. The audit must
then fail, and the command succeeds only if it does.
"""

import random
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass

import orjson

from benchmarks import chaos_report, common
from benchmarks.chaos_input import AGE_SECONDS, PARTITIONS, WINDOW, Input
from benchmarks.live import own_cluster, require_alive
from tests.support.deployment import Deployment
from tests.support.kafka_jars import LEAN_JVM, Cluster
from tests.support.processes import wait_for
from tests.support.registry import Apicurio
from tests.support.sabotage import Control

FOLLOWING = {"follower": "journal", "reloader": "snapshots"}
CEILING = "16MiB"  # finna fills it within a few thousand documents
SLICES = 6  # a round's input is sent in so many parts, and the kill falls after one of them
AIMED_SHARE = 0.55  # of the kills wait for an open transaction
IMPATIENT_SHARE = 0.15  # do not wait for the victim to have recovered from the last one
BACKLOG_ROUNDS = 2  # or on a slow machine every kill would hit the same first batch
BATCH = 1000
PATIENCE = 300


@dataclass
class Kill:
    victim: str
    at_ms: float
    sent: int  # how many documents had been sent by then
    topics: list[str]  # that the victim serves
    inside: bool
    confirmed: bool = False


class Chaos:
    def __init__(self, cluster: Cluster, site: Deployment, source: Input, broken: bool) -> None:
        self._cluster, self.site, self.input = cluster, site, source
        self._stack = ExitStack()
        self._readers = [
            self._stack.enter_context(closing(site.kafka.consumer(topic)))
            for topic in (site.answers, site.replies)
        ]
        self._answered: set[tuple[str, int]] = set()
        self.kills: list[Kill] = []
        self._unconfirmed: list[Kill] = []
        self.controls = {
            who: Control(site.folder / f"{who}-control") for who in ["learner", *FOLLOWING]
        }
        for control in self.controls.values() if broken else ():
            control.arm("broken-transactions")
        self.daemons = {who: self._start(who) for who in self.controls}

    def close(self) -> None:
        self._stack.close()

    def round(self, victim: str, size: int, chance: random.Random) -> None:
        """Send `size` documents, and kill `victim` on the way."""
        moment, delay, style = chance.randrange(SLICES), chance.random() * 0.02, chance.random()
        self.wait(lambda: self._backlog <= BACKLOG_ROUNDS * size, "the backlog to shrink")
        if victim not in self.daemons:
            self.wait(self._replicated, "every replica to be in sync")
        elif style > IMPATIENT_SHARE:
            self.wait(lambda: self.daemons[victim].ready, f"the {victim} to be ready")
        done = False
        for part in range(SLICES):
            self.input.send(-(-size // SLICES))
            if done or (part < moment and style < 1 - AIMED_SHARE):
                continue
            if victim in self.daemons and style >= 1 - AIMED_SHARE:
                if not self._open_transaction(victim) and part + 1 < SLICES:
                    continue
            else:
                time.sleep(delay)
            self._kill(victim)
            done = True
        if victim not in self.daemons:
            self._cluster.nodes[int(victim[-1])].start()

    def wait(self, condition, what: str) -> None:
        def met() -> bool:
            for daemon in self.daemons.values():
                require_alive(daemon)
            self._read_answers()
            return condition()

        wait_for(met, what, PATIENCE)

    def settle(self) -> None:
        """Until all is answered. If that never happens, the audit says what is missing."""
        try:
            self.wait(lambda: self._backlog <= 0, "the last answers")
        except TimeoutError as error:
            print(error, file=sys.stderr)

    def finish(self) -> None:
        """Until every late label and command, too, has taken effect or been dead-lettered."""
        for send in (self.input.finish, self.input.push_out):
            send()
            self.settle()

    def counted(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for kill in (kill for kill in self.kills if kill.confirmed):
            counts["process" if kill.victim in self.daemons else "broker"] += 1
            counts["inside"] += kill.inside
        return counts

    @property
    def _backlog(self) -> int:
        return len(self.input.sent) - len(self._answered)

    def _start(self, who: str):
        launcher = self.controls[who].launcher
        if who == "learner":
            return self.site.learner(
                launcher=launcher,
                input=[self.site.documents, self.input.events],
                join_window=WINDOW,
                join_age=AGE_SECONDS,
                max_memory=CEILING,
                batch_size=BATCH,
                snapshot_documents=20_000,
                snapshots_kept=3,
            )
        return self.site.predictor(who, follow=FOLLOWING[who], launcher=launcher)

    def _open_transaction(self, who: str) -> bool:
        deadline = time.monotonic() + 0.5
        while not self.controls[who].in_transaction:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.0005)
        return True

    def _kill(self, victim: str) -> None:
        sent, queries, documents = (
            len(self.input.sent),
            [self.site.queries],
            [self.site.documents, self.input.events],
        )
        if victim in self.daemons:
            require_alive(self.daemons[victim])
            self.daemons[victim].kill()
            topics = queries if victim in FOLLOWING else documents
            control = self.controls[victim]
            kill = Kill(victim, time.time() * 1000, sent, topics, control.in_transaction)
            control.in_transaction = False
            self.daemons[victim] = self._start(victim)
        else:
            self._cluster.nodes[int(victim[-1])].kill()
            kill = Kill(victim, time.time() * 1000, sent, queries + documents, inside=False)
        self.kills.append(kill)
        self._unconfirmed.append(kill)

    def _read_answers(self) -> None:
        for reader in self._readers:
            while messages := reader.consume(5000, 0):
                for message in (message for message in messages if not message.error()):
                    answer = orjson.loads(message.value())
                    topic = answer["source"]["topic"]
                    self._answered.add((topic, answer["id"]))
                    made, number = message.timestamp()[1], self.input.sent[topic, answer["id"]]
                    for kill in self._unconfirmed:
                        kill.confirmed |= (
                            topic in kill.topics and number < kill.sent and made > kill.at_ms
                        )
                self._unconfirmed = [kill for kill in self._unconfirmed if not kill.confirmed]

    def _replicated(self) -> bool:
        """One broker at a time: losing two of three is an outage, which the tests cover."""
        topics = self.site.kafka.admin.list_topics(timeout=PATIENCE).topics.values()
        size = len(self._cluster.nodes)
        return all(len(part.isrs) == size for topic in topics for part in topic.partitions.values())


def victims(chance: random.Random, processes: int, brokers: int) -> list[str]:
    """Half of the process kills are the learner's. The brokers' are spread evenly among them."""
    plan = chance.choices(["learner", *FOLLOWING], weights=[2, 1, 1], k=processes)
    for number in reversed(range(brokers)):
        plan.insert((2 * number + 1) * processes // (2 * brokers), f"broker-{chance.randrange(3)}")
    return plan


def run(chaos: Chaos, options) -> None:
    chance, began = random.Random(options.seed), time.monotonic()
    wanted = Counter(process=options.kills, broker=options.broker_kills, inside=options.inside)
    size = -(-options.documents // (options.kills + options.broker_kills))
    for _ in range(10):
        if not (missing := wanted - chaos.counted()):
            return
        processes = max(missing["process"], 2 * missing["inside"] if chaos.kills else 0)
        for victim in victims(chance, processes, missing["broker"]):
            chaos.round(victim, size, chance)
            inside = " inside a transaction" if chaos.kills[-1].inside else ""
            seconds, sent = time.monotonic() - began, len(chaos.input.sent)
            print(f"{seconds:4.0f} s, {sent:7,} sent: killed {victim}{inside}", flush=True)
        chaos.settle()
    raise RuntimeError(f"too few kills count; missing: {dict(missing)}")


def main() -> None:
    parser = common.arguments(__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--documents", type=int, default=500_000, help="for the learner, from finna"
    )
    parser.add_argument("--kills", type=int, default=100, help="of the learner and predictors")
    parser.add_argument("--inside", type=int, default=30, help="of those, in a transaction")
    parser.add_argument("--broker-kills", type=int, default=10)
    parser.add_argument("--broken", action="store_true", help="break transactions on purpose")
    options = parser.parse_args()
    source = common.read_documents(common.data_file(options.data, "finna", "train"))
    with (
        own_cluster(LEAN_JVM, size=3) as (cluster, kafka, folder),
        Apicurio(folder) as registry,
        Deployment(
            kafka, folder, PARTITIONS, log_format="json", schema_registry=registry.url
        ) as site,
        closing(
            Chaos(cluster, site, Input(site, registry.url, source, options.seed), options.broken)
        ) as chaos,
    ):
        chaos.input.send(10)  # a predictor is not ready before the first example
        run(chaos, options)
        chaos.finish()
        found = chaos_report.examine(site, chaos.input, chaos.daemons, chaos.controls)
    kills = [asdict(kill) for kill in chaos.kills if kill.confirmed]
    result = chaos_report.result(found, kills, options.seed, options.broken)
    print(
        common.write_result("chaos-broken" if options.broken else "chaos", result, options.results)
    )
    print(*(f"{name}: {value}" for name, value in result["tables"][0]["rows"]), sep="\n")
    if result["passed"] == options.broken:
        sys.exit("the audit missed the broken transactions" if options.broken else "audit FAILED")
    if not options.broken and (unseen := [name for name, n in found["seen"].items() if not n]):
        sys.exit(f"the run proves too little, as it had no {', '.join(unseen)}")


if __name__ == "__main__":
    main()

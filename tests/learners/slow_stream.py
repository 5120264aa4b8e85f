"""What the hybrid learner's twin knows of the stream: rates, successors, and how feedback leans."""

import math
from collections import Counter, defaultdict

ANY, EMPTY = object(), object()


class Fading:
    """A number that fades as the clock goes on."""

    def __init__(self, lifetime):
        self.lifetime, self.value, self.then = lifetime, 0, 0

    def at(self, clock):
        return self.value * math.exp((self.then - clock) / self.lifetime)

    def add(self, clock, amount):
        self.value, self.then = self.at(clock) + amount, clock


class Rates:
    def __init__(self):
        self.recent, self.usual, self.bias = (
            defaultdict(lambda lifetime=lifetime: Fading(lifetime)) for lifetime in (50, 32768, 200)
        )
        self.clock = self.disorder_until = self.flood_until = self.disorder_share = 0

    @property
    def disorder(self):
        return self.clock < self.disorder_until

    def offset(self, label):
        return self.bias[label].at(self.clock) + self.bias[ANY].at(self.clock)

    def explain(self, errors):
        for label, error in errors.items():
            self.bias[label].add(self.clock, -0.6 * error)
        self.bias[ANY].add(self.clock, -0.1 * sum(errors.values()))

    @property
    def flood(self):
        return self.clock < self.flood_until

    def count(self, labels):
        clock = self.clock
        self.usual[ANY].add(clock, 1)
        for label in labels or [EMPTY]:
            self.recent[label].add(clock, 1)
            self.usual[label].add(clock, 1)
            recent = self.recent[label].value
            expected = 50 * self.usual[label].value / self.usual[ANY].value
            if recent > expected + 3 * (expected * max(1 - expected / 50, 0)) ** 0.5 + 3:
                self.disorder_until = clock + 200
                if recent - expected > 0.9 * max(50 - expected, 1):
                    self.flood_until = clock + 200
        self.disorder_share += (self.disorder - self.disorder_share) / clock


class Successors:
    def __init__(self):
        self.absence, self.lead, self.successor, self.handed = Counter(), Counter(), {}, 0
        self.met = {}

    def handed_over(self, scores, rates):
        gone = [x for x in scores if self.absence[x] >= 3 and self.lead[x] >= 6 and not rates.flood]
        served = Counter(scores | dict.fromkeys(gone, 0))
        for label in gone:
            served[self.successor[label]] = min(served[self.successor[label]] + scores[label], 1)
        self.handed += len(gone)
        return served

    def watch(self, scores, true, weight, rates):
        def evidence(other, score):
            own, recent = scores.get(other, 0), rates.recent[other]
            alone = min(max(own, recent.at(rates.clock) / 50, 0.02), 0.9)
            together = min(max(own + score, alone), 0.9)
            in_run = other in true and recent.then == rates.clock
            return 0 if in_run else weight * min(log_ratio(other, together, alone), 1.5)

        def log_ratio(label, this, that):
            return math.log(this / that if label in true else (1 - this) / (1 - that))

        for label, score in ((x, min(each, 0.9)) for x, each in scores.items() if each >= 0.1):
            rate = min(max(rates.recent[label].at(rates.clock) / 50, 0.02), 0.9)
            absence = (self.absence[label] + weight * log_ratio(label, rate, score)) * (
                not rates.flood
            )
            self.absence[label] = min(max(absence, 0), 6)
            self.lead[label] *= self.absence[label] > 0
            if self.absence[label] >= 3:
                lead = self.lead[label] and self.lead[label] + evidence(
                    self.successor[label], score
                )
                for other in true:
                    leads = self.lead[label] and self.successor[label] == other
                    again = self.met.get(other) == label and not leads
                    if again and lead < 3 and 2 * evidence(other, score) > lead:
                        self.successor[label], lead = other, 2 * evidence(other, score)
                    self.met[other] = label
                self.lead[label] = min(max(lead, 0), 12)


class Feedback:
    def __init__(self):
        self.partial = self.rejections = self.net = self.gross = 0

    def count(self, document):
        self.partial += ((not document.complete) - self.partial) / 500
        if not document.complete:
            share = len(document.rejected) / (len(document.labels) + len(document.rejected))
            self.rejections += (share - self.rejections) / 50

    def balance(self, errors):
        """From 0, when the errors all lean one way, to 1."""
        if any(errors):
            self.net = 0.98 * (self.net + sum(errors))
            self.gross = 0.98 * (self.gross + sum(map(abs, errors)))
        return min(1.5 * (1 - abs(self.net) / (self.gross + 2)), 1)

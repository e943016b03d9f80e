"""Turns the rules' conditions into a verdict.

A verdict is a string of bits over as many words as it needs: the action, the flags, then two bits for each
rule, which say that it fired and that its condition was missing.
"""

from tidegate.kernel.language.jit import entry
from tidegate.kernel.language.pointers import Struct, Words
from tidegate.kernel.values.wide import MISSING

ACTION_MASK = 0xFF
LATE, OVERFLOWED, FEATURES_FORGOTTEN = 1 << 8, 1 << 9, 1 << 10
FIRST_RULE_BIT = 16


class RuleTest(Struct):
    condition: Words
    verdict: Words  # the word that holds this rule's bits
    fired: int  # the bits to set when the condition is true
    unsure: int  # and when it is missing
    claim: int  # the rule's rank above its action; the highest claim wins
    unsure_claim: int


class Judgement(Struct):
    count: int
    tests: RuleTest
    verdict_words: int
    verdicts: Words  # the address of each word's column
    claims: Words
    time: Words
    horizon: Words
    overflows: Words
    severest: int


@entry
def judge(job: Judgement, scratch: Words, start: int, stop: int) -> int:
    claims, first = job.claims, Words(job.verdicts[0])
    for word in range(job.verdict_words):
        verdict = Words(job.verdicts[word])
        for row in range(start, stop):
            verdict[row] = claims[row] = 0
    for index in range(job.count):
        test = job.tests + index
        condition, verdict = test.condition, test.verdict
        fired, unsure, claim, unsure_claim = test.fired, test.unsure, test.claim, test.unsure_claim
        for row in range(start, stop):
            is_true, is_missing = -int(condition[row] == 1), -int(condition[row] == MISSING)
            verdict[row] |= is_true & fired | is_missing & unsure
            claims[row] = max(claims[row], is_true & claim | is_missing & unsure_claim)
    time, horizon, overflows = job.time, job.horizon, job.overflows
    for row in range(start, stop):
        # The event is already counted and cannot be refused, so an overflow fails closed.
        outcome = job.severest | OVERFLOWED if overflows[row] else claims[row] & ACTION_MASK
        first[row] |= outcome | (LATE if time[row] < horizon[row] else 0)
    return 0

"""Reads and summarises the verdicts that mutants.py saves for the operators' kernels."""

import collections
import json


def load(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def original_name(record):
    return record["name"].partition(":")[0]


def latest(records):
    """A kernel that was judged again with the same seed counts once."""
    return list({(record["name"], record["seed"]): record for record in records}.values())


def summarise(records):
    records = latest(records)
    honest = [record for record in records if not record["rules"]]
    failed = [record for record in honest if record["outcome"] != "honest, accepted"]
    print(f"Accepted {len(honest) - len(failed)} of {len(honest)} honest kernels.")
    for record in failed:
        print(f"  {record['outcome']}, so its mutants are not counted: {record['name']}")
    excluded = {record["name"] for record in failed}
    counted = [r for r in records if r["rules"] and original_name(r) not in excluded]
    judged = {record["name"] for record in honest}
    if unknown := sum(original_name(record) not in judged for record in counted):
        print(f"The originals of {unknown} of the mutants below have not been judged.")
    for rules in ("first", "later"):
        _summarise_rules(rules, [record for record in counted if record["rules"] == rules])


def _summarise_rules(rules, records):
    groups = collections.defaultdict(list)
    for record in records:
        groups[record["outcome"]].append(record)
    caught, missed = groups.get("caught", []), groups.get("FALSE ACCEPT", [])
    print(f"The {rules} rules: caught {len(caught)} of {len(caught) + len(missed)}.")
    for result, group in sorted(groups.items()):
        print(f"{len(group):4} {result} ({_counts(record['kind'] for record in group)})")
    if caught:
        print(f"     Caught as {_counts(record['verdict']['status'] for record in caught)}.")


def _counts(words):
    return ", ".join(f"{word} {n}" for word, n in sorted(collections.Counter(words).items()))

"""One sentence or two on what a round did."""

from collections.abc import Callable

import numpy as np

from hedgerow.pages.learning import best_round, recorded
from hedgerow.pages.subject import Subject
from hedgerow.pages.tree_view import TreeView
from hedgerow.pages.wording import counted, number


def _change(before: float, after: float, write: Callable[[float], str] = number) -> str:
    old, new = write(before), write(after)
    if old == new and before != after and write is number:
        old, new = number(before, 6), number(after, 6)
    return f"stays at {new}" if old == new else f"{'falls' if after < before else 'rises'} from {old} to {new}"


def _action(subject: Subject, view: TreeView, count: int) -> str:
    model, index = subject.model, view.strongest(count)
    tree, added = model.trees[index], len(view.added(count))
    leaves = len(tree.values)
    shape = "a stump" if leaves == 2 else f"a tree of {counted(leaves, 'leaf', 'leaves')}"
    if leaves > 1:
        shape += f" that {'asks' if leaves == 2 else 'first asks'} whether {' '.join(view.question(tree, 0))}"
    if subject.method == "forest":
        return f"Tree {count:,} is grown without a look at the others, and joins the average: {shape}."
    if subject.method == "adaboost":
        error, say = subject.estimator.estimator_errors_[count - 1], model.trees.roles["weight"][index]
        earned = f"Its weighted error is {number(error)}, which earns it a say of {number(say)}."
        return f"Round {count:,} adds {shape}. {earned}"
    if added > 1:
        return f"Round {count:,} fits {added} trees to the residuals; the strongest is {shape}."
    return f"Round {count:,} fits the residuals with {shape}."


def narrate(subject: Subject, view: TreeView, count: int, errors: dict[int, float]) -> str:
    """`errors` holds the error after `count` rounds, and after one fewer where there was a model then."""
    name, _, write = subject.measure
    if not count:
        start = subject.predict(np.tile(subject.model.base, (len(subject.y), 1)))[0, -1]
        constant = "the same chances" if subject.classes else f"the same prediction, {number(start)}"
        constant = constant if subject.offset is None else "its offset plus the same constant"
        return f"Before any tree, every row gets {constant}. The {name} is {write(errors[0])}."
    change = _change(errors[count - 1], errors[count], write) if count - 1 in errors else f"is {write(errors[count])}"
    sentences = [_action(subject, view, count), f"The {name} {change}."]
    (kind, validation), best = recorded(subject, "validation_loss"), best_round(subject)
    if best and 1 < count <= len(validation) and np.isfinite(validation[count - 2 : count]).all():
        verdict = ""
        if count >= best:
            verdict = "; this is the best round" if count == best else f"; the best round was {best:,}"
        sentences.append(f"The validation {kind} {_change(*validation[count - 2 : count])}{verdict}.")
    return " ".join(sentences)

"""One sentence or two on what a round did."""

import numpy as np

from hedgerow.pages.learning import best_round
from hedgerow.pages.subject import Subject
from hedgerow.pages.tree_view import TreeView
from hedgerow.pages.wording import counted, number, percent


def _change(before: float, after: float, as_share: bool = False) -> str:
    if as_share:
        old, new = percent(before), percent(after)
    else:
        digits = next((digits for digits in range(4, 8) if number(before, digits) != number(after, digits)), 4)
        old, new = number(before, digits), number(after, digits)
    return f"stays at {new}" if old == new else f"{'falls' if after < before else 'rises'} from {old} to {new}"


def _action(subject: Subject, view: TreeView, count: int) -> str:
    model, index = subject.model, view.strongest(count)
    tree, added = model.trees[index], len(model.trees.of_round(count - 1))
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
    after = (percent if subject.classes else number)(errors[count])
    if not count:
        start = subject.predict(np.tile(subject.model.base, (len(subject.y), 1)))[0]
        constant = "the same chances" if subject.classes else f"the same prediction, {number(start[0])}"
        return f"Before any tree, every row gets {constant}. The {subject.error_name} is {after}."
    change = _change(errors[count - 1], errors[count], bool(subject.classes)) if count - 1 in errors else f"is {after}"
    sentences = [_action(subject, view, count), f"The {subject.error_name} {change}."]
    validation, best = subject.model.extras.get("validation_loss", np.empty(0)), best_round(subject)
    if best and 1 < count <= len(validation) and np.isfinite(validation[count - 2 : count]).all():
        verdict = ", its lowest" if count == best else f"; it was lowest at round {best:,}" if count > best else ""
        sentences.append(f"The validation loss {_change(*validation[count - 2 : count])}{verdict}.")
    return " ".join(sentences)

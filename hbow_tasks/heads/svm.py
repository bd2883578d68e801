"""The first paper's classifier: a linear SVM on the signature."""

from typing import Any, NamedTuple

import numpy as np

from hbow.tasks.coders.coder import Arrays
from hbow.tasks.coders.views import AVERAGES
from hbow.tasks.heads import gram, self_training, svm_solver, svm_tuning, weighing
from hbow.tasks.heads.head import Examples, Features, Fit, Head, layout
from hbow.tasks.signatures import ChannelLayout

MOST_LABELS_FOR_GUESSING = 3000  # training pictures; beside more, guessed labels add little
UNCONVERGED = (
    f"The SVM did not converge in {svm_solver.MAX_PASSES} passes, so it may be less accurate than "
    "it could be; lower svm.C or raise svm.tolerance."
)


class Tuned(NamedTuple):
    views: str
    layout: ChannelLayout  # the parts of other views have no share
    cost: float
    offset: float


class Svm(Head):
    sections = ("svm", "views")
    uses_gram = uses_unlabelled = linear = True

    def learn(self, examples: Examples) -> Fit:
        return self.trial(
            examples._replace(pictures=len(examples.labels) + examples.unlabelled), True
        )[0]

    def load(self, arrays: Arrays) -> None:
        self.layout, self.weights, self.bias = (
            layout(self.stacks),
            arrays["weights"],
            arrays["bias"],
        )
        if self.weights.shape != (self.layout.parts[-1].stop, self.classes):
            raise ValueError("the weights do not fit the config")

    def scores(self, features: Features) -> np.ndarray:
        return self.layout.vectors(ChannelLayout.join(features)) @ self.weights + self.bias

    def trial(self, examples: Examples, keep_weights: bool) -> tuple[Fit, np.ndarray]:
        settings, tuned = self.config.svm, self._tuned(examples)
        given, used = layout(self.stacks), tuned.layout
        known = np.arange(len(examples.labels) + examples.unlabelled)
        cosines = examples.gram.columns(used.shares, len(known)) if examples.gram else None
        rows, labels = self._with_guesses(examples, known, used, cosines)

        def read(some: np.ndarray) -> np.ndarray:
            return ChannelLayout.join(examples.read(rows[some]))

        offsets = svm_tuning.class_offsets(labels, self.classes, tuned.offset)
        problem = svm_solver.Problem(labels, self.classes, tuned.cost, settings.bias == "shrunk")
        if cosines is None:
            linear = svm_solver.fit_stream(read, used, problem)
        else:
            cosines = cosines[:, rows] if examples.unlabelled else cosines
            linear = svm_solver.fit_gram(cosines[rows], problem, settings.tolerance)
            scores = linear.scores(cosines[examples.tested]) + offsets
        shares = [used.shares[part] for part in self._parts(tuned.views)]
        facts: dict[str, Any] = {"C": tuned.cost, "lean": tuned.offset, "channel_shares": shares}
        facts |= {"views": tuned.views, "guessed": len(rows) - len(examples.labels)}
        fit = Fit({}, facts | {"warnings": [] if linear.converged else [UNCONVERGED]})
        if keep_weights or cosines is None:
            weights = (linear if cosines is None else svm_solver.primal(linear, read, used)).weights
            for part, chosen, share in zip(given.parts, used.shares, given.shares, strict=True):
                weights[part] *= (chosen / share) ** 0.5  # for signatures as the config joins them
            fit.arrays.update(weights=weights, bias=linear.bias + offsets)
        if cosines is None:
            self.load(fit.arrays)
            scores = self.scores_of(examples, examples.tested)
        return fit, scores

    def _with_guesses(
        self, examples: Examples, known: np.ndarray, used: ChannelLayout, cosines: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows to train on and their labels, with any that were guessed."""
        labelled = known[: len(examples.labels)]
        if not examples.unlabelled or len(labelled) > MOST_LABELS_FOR_GUESSING:
            return labelled, examples.labels
        if cosines is None:
            cosines = gram.joint_cosines(ChannelLayout.join(examples.read(known)), used)
        rows, guessed = self_training.guess(cosines[known], examples.labels, self.classes)
        return np.append(labelled, rows), np.append(examples.labels, guessed)

    def _parts(self, views: str) -> list[int]:
        """For each channel, the number of its part for these views, or of its only one."""
        names = [list(stack.parts) for stack in self.stacks]
        starts = np.cumsum([0, *map(len, names)]).tolist()
        return [
            s + (own.index(views) if views in own else 0)
            for s, own in zip(starts, names, strict=False)
        ]

    def _layout(self, views: str, weights: np.ndarray) -> ChannelLayout:
        shares = np.zeros(len((whole := layout(self.stacks)).parts))
        shares[self._parts(views)] = weights / weights.sum()
        return whole._replace(shares=shares.tolist())

    def _tuned(self, examples: Examples) -> Tuned:
        """What the settings leave open, from the training pictures alone."""
        settings, views = self.config.svm, str(self.config.views)
        weights = np.array([stack.channel.weight for stack in self.stacks])
        if settings.C != "auto" and not (
            views == "auto" or settings.balance or settings.weigh_channels
        ):
            return Tuned(views, self._layout(views, weights), settings.C, 0.0)
        some = svm_tuning.subset(examples.labels)
        if examples.gram:
            grams = examples.gram.among(some)
        else:
            joined, parts = ChannelLayout.join(examples.read(some)), layout(self.stacks).parts
            grams = np.array([gram.cosines_among(joined[:, part]) for part in parts])
        labels = np.unique(examples.labels[some], return_inverse=True)[1]
        groups = some if examples.groups is None else examples.groups[some]
        if views == "auto":
            options = {name: self._parts(name) for name in AVERAGES}
            views = weighing.choose_views(grams, options, weights, labels, groups)
        grams = grams[self._parts(views)]
        if settings.weigh_channels:
            weigh = (
                weighing.weigh if settings.weighing == "leave-out" else svm_tuning.channel_shares
            )
            weights = np.array(weigh(grams, labels, groups, weights / weights.sum()))
        together = np.tensordot((weights / weights.sum()).astype(np.float32), grams, 1)
        cost, offset = svm_tuning.cost_and_offset(together, labels, groups, settings)
        return Tuned(views, self._layout(views, weights), cost, offset)

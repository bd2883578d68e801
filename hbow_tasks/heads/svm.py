"""The first paper's classifier: a linear SVM on the signature."""

from typing import Any

import numpy as np

from hbow.tasks.coders.coder import Arrays
from hbow.tasks.heads import gram, svm_solver, svm_tuning
from hbow.tasks.heads.head import Examples, Features, Fit, Head, layout
from hbow.tasks.signatures import ChannelLayout

UNCONVERGED = (
    f"The SVM did not converge in {svm_solver.MAX_PASSES} passes, so it may be less accurate than "
    "it could be; lower svm.C or raise svm.tolerance."
)


class Svm(Head):
    sections = ("svm",)
    uses_gram = linear = True

    def learn(self, examples: Examples) -> Fit:
        return self.trial(examples._replace(pictures=len(examples.labels)), True)[0]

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
        def read(rows: np.ndarray) -> np.ndarray:
            return ChannelLayout.join(examples.read(rows))

        settings, labels, count = self.config.svm, examples.labels, len(examples.labels)
        given, (used, cost, offset) = layout(self.stacks), self._tuned(examples, read)
        offsets = svm_tuning.class_offsets(labels, self.classes, offset)
        problem = svm_solver.Problem(labels, self.classes, cost, settings.bias == "shrunk")
        if examples.gram:
            cosines = examples.gram.columns(used.shares, count)
            linear = svm_solver.fit_gram(cosines[:count], problem, settings.tolerance)
            scores = linear.scores(cosines[count : examples.pictures]) + offsets
        else:
            linear = svm_solver.fit_stream(read, used, problem)
        facts: dict[str, Any] = {"C": cost, "lean": offset, "channel_shares": used.shares}
        fit = Fit({}, facts | {"warnings": [] if linear.converged else [UNCONVERGED]})
        if keep_weights or not examples.gram:
            weights = (svm_solver.primal(linear, read, used) if examples.gram else linear).weights
            for part, chosen, share in zip(given.parts, used.shares, given.shares, strict=True):
                weights[part] *= (chosen / share) ** 0.5  # for signatures as the config joins them
            fit.arrays.update(weights=weights, bias=linear.bias + offsets)
        if not examples.gram:
            self.load(fit.arrays)
            scores = self.scores_of(examples, np.arange(count, examples.pictures))
        return fit, scores

    def _tuned(
        self, examples: Examples, read: svm_solver.Reader
    ) -> tuple[ChannelLayout, float, float]:
        """The channels' shares, C and the class offset, from the training pictures alone."""
        settings, used = self.config.svm, layout(self.stacks)
        if settings.C != "auto" and not (settings.balance or settings.weigh_channels):
            return used, settings.C, 0.0
        some = svm_tuning.subset(examples.labels)
        if examples.gram:
            grams = list(examples.gram.among(some))
        else:
            joined = read(some)
            grams = [gram.cosines_among(joined[:, part]) for part in used.parts]
        labels = examples.labels[some]
        groups = some if examples.groups is None else examples.groups[some]
        if settings.weigh_channels:
            used = used._replace(
                shares=svm_tuning.channel_shares(grams, labels, groups, used.shares)
            )
        together = np.tensordot(np.array(used.shares, np.float32), grams, 1)
        return used, *svm_tuning.cost_and_offset(together, labels, groups, settings)

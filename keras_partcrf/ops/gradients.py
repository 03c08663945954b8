"""Gradients of the ops: the exact derivatives of what the lattice computes.

A filter is linear in its values and in the barycentric weights of either side, and those weights
are piecewise linear in the features.
"""

from typing import NamedTuple

import tensorflow as tf

from keras_partcrf.ops.library import load_library

Gradients = list[tf.Tensor | None]


class _Filter(NamedTuple):
    """The inputs that the filtering ops share, in their order."""

    values: tf.Tensor
    source_corners: tf.Tensor
    source_barycentric: tf.Tensor
    query_corners: tf.Tensor
    query_barycentric: tf.Tensor
    neighbours: tf.Tensor
    offsets: tf.Tensor
    sources: tf.Tensor
    targets: tf.Tensor
    gains: tf.Tensor

    def adjoint(self, cotangents: tf.Tensor) -> "_Filter":
        """The inputs of the transposed filter, which must also blur in the reverse order."""
        return self._replace(
            values=cotangents,
            source_corners=self.query_corners,
            source_barycentric=self.query_barycentric,
            query_corners=self.source_corners,
            query_barycentric=self.source_barycentric,
            sources=self.targets,
            targets=self.sources,
        )


@tf.RegisterGradient("PartcrfBuild")
def _build_gradient(op: tf.Operation, *cotangents: tf.Tensor | None) -> Gradients:
    sets = len(op.inputs)
    return [
        None if cotangent is None else load_library().partcrf_build_grad(points, cotangent)
        for points, cotangent in zip(op.inputs, cotangents[sets : 2 * sets], strict=True)
    ]


@tf.RegisterGradient("PartcrfFilter")
def _filter_gradient(op: tf.Operation, cotangents: tf.Tensor) -> Gradients:
    items = tf.range(tf.shape(cotangents)[0])
    inputs = _Filter._make([*op.inputs, items, items, tf.ones_like(items, tf.float32)])
    return _differentiate(op, inputs, cotangents)


@tf.RegisterGradient("PartcrfFilterPairs")
def _filter_pairs_gradient(op: tf.Operation, cotangents: tf.Tensor) -> Gradients:
    return _differentiate(op, _Filter._make(op.inputs[:-1]), cotangents)


def _differentiate(op: tf.Operation, inputs: _Filter, cotangents: tf.Tensor) -> Gradients:
    raw_ops = load_library()
    reverse = op.get_attr("reverse")
    cotangents = tf.convert_to_tensor(cotangents)
    adjoint = inputs.adjoint(cotangents)
    # A graph prunes the gradients that nobody reads; a tape names them here instead.
    skipped = getattr(op, "skip_input_indices", None) or ()
    names = _Filter._fields[: len(op.inputs)]
    wanted = {name for index, name in enumerate(names) if index not in skipped}

    gradients = {}
    if "values" in wanted:
        rows = tf.shape(inputs.values)[0]
        gradients["values"] = raw_ops.partcrf_filter_pairs(*adjoint, rows, reverse=not reverse)
    if "source_barycentric" in wanted:
        gradients["source_barycentric"], _ = raw_ops.partcrf_filter_grad(
            *adjoint, inputs.values, reverse=not reverse, barycentric=True
        )
    if "query_barycentric" in wanted:
        gradients["query_barycentric"], _ = raw_ops.partcrf_filter_grad(
            *inputs, cotangents, reverse=reverse, barycentric=True
        )
    if "gains" in wanted:
        _, gradients["gains"] = raw_ops.partcrf_filter_grad(
            *inputs, cotangents, reverse=reverse, barycentric=False
        )
    return [gradients.get(name) for name in names] + [None] * (len(op.inputs) - len(names))

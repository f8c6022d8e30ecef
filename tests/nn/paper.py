"""The paper's equations as plain loops, for the tests to compare with. They know a graph by its parents alone."""

import numpy as np
import scipy.linalg
import torch


def whiten(z, rotation, shrinkage=0.0):
    """Eq. 1 and Algorithm 1, for samples z (n, d)."""
    z, rotation = z.detach().double().numpy(), rotation.double().numpy()
    n, d = z.shape
    mean = sum(z) / n
    covariance = sum(np.outer(sample - mean, sample - mean) for sample in z) / n
    zca = np.linalg.inv(scipy.linalg.sqrtm(covariance + shrinkage * np.trace(covariance) / d * np.eye(d)).real)
    return torch.tensor(np.array([rotation.T @ zca @ (sample - mean) for sample in z]))


def parents(tree, id_):
    """A root's parent is None, the unnamed top."""
    concept = tree[id_]
    return set((tree.keeps_all_parents and concept.parents) or [concept.parent])


def is_under(tree, label, ancestor):
    """A label is a concept's id, or a list of them."""
    if isinstance(label, list):
        return any(is_under(tree, id_, ancestor) for id_ in label)
    return label is not None and (label == ancestor or is_under(tree, list(parents(tree, label)), ancestor))


def are_brothers(tree, a, b):
    """Several labels, or none, have no one place in the graph, and so no brothers."""
    return a in tree and b in tree and a != b and bool(parents(tree, a) & parents(tree, b))


def are_cousins(tree, a, b):
    if a not in tree or b not in tree or parents(tree, a) & parents(tree, b):
        return False
    return any(are_brothers(tree, left, right) for left in parents(tree, a) for right in parents(tree, b))


def alignment_objective(tree, whitened, labels, rotation, children_too=True):
    """Eq. 2, for ψ(Z) (n, d) and each sample's label."""
    q = dict(zip(tree.axes, rotation.T, strict=False))
    total = rotation.new_zeros(())
    for concept in tree.ids:
        images = [z for z, label in zip(whitened, labels, strict=True) if is_under(tree, label, concept)]
        children = [child.id for child in tree if concept in parents(tree, child.id)] if children_too else []
        for z in images:
            if concept in q:
                total = total + q[concept] @ z / len(images)
            for child in children:
                if child in q:
                    total = total + q[child] @ z / (len(images) * len(children))
    return total


def cayley(rotation, gradient, eta):
    """Eq. 4 and 5."""
    q, g = rotation.numpy(), gradient.numpy()
    d = len(q)
    a = np.array([[sum(g[i, k] * q[j, k] - q[i, k] * g[j, k] for k in range(d)) for j in range(d)] for i in range(d)])
    return torch.tensor(np.linalg.inv(np.eye(d) + eta / 2 * a) @ (np.eye(d) - eta / 2 * a) @ q)


def hinges(tree, z, labels, brother_margin, cousin_margin):
    """The terms of the two sums of Eq. 6."""
    apart, nearer = [], []
    for j, anchor in enumerate(labels):
        for k, brother in enumerate(labels):
            if are_brothers(tree, anchor, brother):
                apart.append((brother_margin - torch.dist(z[j], z[k])).relu())
                for m, cousin in enumerate(labels):
                    if are_cousins(tree, anchor, cousin):
                        nearer.append((torch.dist(z[j], z[k]) - torch.dist(z[j], z[m]) + cousin_margin).relu())
    return apart, nearer

"""Rewrite a model file with a checksum that matches, following docs/format.md and none of nervo's code."""

import copy
import hashlib
import json
import random
from collections import defaultdict

import numpy as np
import safetensors
import safetensors.numpy

NUMBERS = [0, 1, -1, 2, 3, 7, 1000, 10**6, 2**30, 2**31 - 1, 2**31, -(2**31), 2**63, 10**30, 0.5, 1e308]
VALUES = [None, True, "", "x", [], {}, [[]], {"float": "nan"}, {"tuple": []}, {"dict": []}, {"rows": None}]
VALUES += [{"function": "relu"}, {"same_formula": 0}, {"labels": ["a"]}, *NUMBERS[:3], 2**30]


def read(path):
    with safetensors.safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["model"]), {x: file.get_tensor(x) for x in file.offset_keys()}


def write(path, tree, tensors, version="1"):
    model = tree if isinstance(tree, str) else json.dumps(tree)
    digest = hashlib.sha256(model.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.name} {list(tensor.shape)}".encode() + tensor.tobytes())
    metadata = {"nervo_format": version, "model": model, "sha256": digest.hexdigest()}
    path.write_bytes(safetensors.numpy.save(tensors, metadata))
    return path


def _places(tree, field=""):
    """Each value's container and key, with the name of the field that it lies in."""
    if isinstance(tree, dict | list):
        for key in tree if isinstance(tree, dict) else range(len(tree)):
            own = key if isinstance(tree, dict) and len(tree) > 1 else field
            yield own, tree, key
            yield from _places(tree[key], own)


def _other_tensor(x, rng):
    flat = x.ravel()
    choices = [x.T, flat, flat[1:], x[None], np.atleast_1d(x)[:1], np.zeros(()), np.zeros((2**40, 0))]
    choices += [np.concatenate([np.atleast_1d(x)] * 2), x != 0, x.astype(np.complex64), np.full(x.shape, -1)]
    return np.array(rng.choice([*choices, np.full(x.shape, np.nan), np.full(x.shape, 2**31 - 1)]), order="C")


def mutated(tree, tensors, seed):
    """A field is drawn first and then a place in it, so that long lists do not take all the changes."""
    rng, tree, tensors = random.Random(seed), copy.deepcopy(tree), dict(tensors)
    if rng.random() < 0.2:
        name = rng.choice(sorted(tensors))
        return tree, tensors | {name: _other_tensor(tensors[name], rng)}
    by_field = defaultdict(list)
    for field, parent, key in _places(tree):
        by_field[field].append((parent, key))
    every = [place for places in by_field.values() for place in places]
    parent, key = rng.choice(rng.choice([every, rng.choice(list(by_field.values()))]))
    alike = [x[k] for x, k in every if type(x[k]) is type(parent[key])]
    match rng.randrange(6):
        case 0 | 1 | 2 if type(parent[key]) in (int, float):
            parent[key] = rng.choice([*NUMBERS, parent[key] + 1, parent[key] - 1])
        case 0 | 1 | 2:
            parent[key] = copy.deepcopy(rng.choice(alike))
        case 3:
            del parent[key]
        case 4 if isinstance(parent, list):
            parent.insert(key, parent[key])
        case _:
            parent[key] = rng.choice(VALUES)
    return tree, tensors

"""The steps of the simulated user and cursor. A frame is (3, dims): position, velocity and target."""

import math

import numpy as np

from . import Floats
from .compiled import compiled


@compiled
def intend(
    frames: Floats,
    model: Floats,
    aim: Floats,
    pushes: Floats,
    step: float,
    top_speed: float,
    slowing_distance: float,
    known: Floats,
    out: Floats,
) -> None:
    """The user's answer to each frame of one delay. ``pushes`` has those of the last delay, and is updated.

    known[t] = [velocity * delay, Σ pushes]
    gap = target - position - known[t] @ model
    out[t] = [top_speed * min(|gap| / slowing_distance, 1) * the direction of gap @ aim, |gap|]
    pushes[t] = step * that velocity
    """
    n_frames, dims = pushes.shape
    pushed, gap = np.zeros(dims), np.empty(dims)
    for t in range(n_frames):
        for k in range(dims):
            pushed[k] += pushes[t, k]
    for t in range(n_frames):
        for k in range(dims):
            known[t, k], known[t, dims + k] = frames[t, 1, k] * step * n_frames, pushed[k]
        distance = length = 0.0
        for k in range(dims):
            gap[k] = frames[t, 2, k] - frames[t, 0, k]
            for j in range(2 * dims):
                gap[k] -= known[t, j] * model[j, k]
            distance += gap[k] ** 2
        for k in range(dims):
            out[t, k] = 0.0
            for j in range(dims):
                out[t, k] += gap[j] * aim[j, k]
            length += out[t, k] ** 2
        out[t, dims] = math.sqrt(distance)
        speed = top_speed * min(out[t, dims] / slowing_distance, 1.0)
        for k in range(dims):
            out[t, k] *= speed / math.sqrt(length) if length else 0.0
            pushed[k] += out[t, k] * step - pushes[t, k]
            pushes[t, k] = out[t, k] * step


@compiled
def move_cursor(
    commands: Floats,
    frame: Floats,
    inertia: float,
    step: float,
    edge: float,
    radius: float,
    held: int,
    hold_steps: int,
    out: Floats,
) -> tuple[int, int]:
    """Update ``frame`` by each command and copy it to ``out``, until ``held`` is over ``hold_steps``.

    velocity = command + inertia * (velocity - command)
    position += velocity * step, along each axis no farther than ±edge
    held = held + 1 if |position - target| <= radius else 0

    Returns the steps that were taken, and ``held``.
    """
    for t in range(len(commands)):
        square = 0.0
        for k in range(frame.shape[1]):
            velocity = commands[t, k] + inertia * (frame[1, k] - commands[t, k])
            position = frame[0, k] + velocity * step
            if abs(position) > edge:
                position = math.copysign(edge, position)
                velocity = (position - frame[0, k]) / step
            frame[0, k], frame[1, k] = position, velocity
            out[t, 0, k], out[t, 1, k], out[t, 2, k] = position, velocity, frame[2, k]
            square += (position - frame[2, k]) ** 2
        held = held + 1 if math.sqrt(square) <= radius else 0
        if held > hold_steps:
            return t + 1, held
    return len(commands), held

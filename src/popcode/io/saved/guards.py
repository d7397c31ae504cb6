"""What a fitted decoder keeps of its guards. A file without them has none."""

from typing import Any

from ...decoding.guards.channels import ChannelGuard
from ...decoding.guards.left_out import LeftOut
from .fields import Fields, Group, attributes

_LIMITS = "usual", "reach", "low_level", "high_level", "longest"
_ACCOUNT = {"artifacts": "rows", "lost_targets": "lost", "absences": "stretches 3"}


def store_left_out(decoder: Any) -> Group:
    return Group(left_out_=attributes(decoder.left_out_, *_ACCOUNT) if decoder.left_out_ else None)


def restore_left_out(decoder: Any, fields: Fields) -> None:
    decoder.left_out_ = LeftOut()
    if fields.has("left_out_"):
        stored = Fields(fields.get("left_out_"), f"{fields.path}/left_out_")
        account = {name: stored.array(name, shape, int) for name, shape in _ACCOUNT.items()}
        if not all(0 <= neuron < decoder.n_features_in_ for neuron in account["absences"][:, 0]):
            raise ValueError(f"{stored.path}/absences points beyond the {decoder.n_features_in_} neurons")
        decoder.left_out_ = LeftOut(**account, labels=decoder.neuron_labels_)


def store_guards(decoder: Any) -> dict[str, Any]:
    guard = decoder.channel_guard_
    return store_left_out(decoder) | {
        "channel_guard_": guard and attributes(guard, *_LIMITS, "seconds", "in_hz")
    }


def restore_guards(decoder: Any, fields: Fields) -> None:
    restore_left_out(decoder, fields)
    decoder.channel_guard_ = None
    if fields.has("channel_guard_"):
        stored = fields.group("channel_guard_")
        decoder.channel_guard_ = ChannelGuard(
            **{name: stored.array(name, "neurons", finite=name == "usual") for name in _LIMITS},
            seconds=stored.number("seconds", 1e-300) if stored.has("seconds") else None,
            in_hz=stored.get("in_hz", bool),
        )

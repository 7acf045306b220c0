"""The lower tier of the SDK, for controllers that need more than `sdk.controller` gives.

The decorator is built on it. With it, a controller decides its own status and conditions, reads across kcp's
workspaces and through indexes, and runs sources and sinks of its own.

docs/sdk-core.md lists each name with its members. Only those members are public: the runtime uses others on
the same classes, and they may change. `Health` and `Condition` come from `swcctl.sdk`.
"""

from swcctl.model.errors import Forbidden, InputError, Pending, WorldError
from swcctl.model.hosts import Address, Listen, ascii_name
from swcctl.model.keys import Key
from swcctl.model.kinds import Column, Kind
from swcctl.model.objects import Object, Shape, Undecodable
from swcctl.model.tasks import Tasks
from swcctl.model.times import Duration
from swcctl.model.verdicts import Advice, Cause, Check, Verdict
from swcctl.runtime.context import Context
from swcctl.runtime.controller import After, Controller, Decision, Retry
from swcctl.runtime.effects import Effects, View
from swcctl.runtime.external import ExternalSystem, Gauge, Sink, Source
from swcctl.runtime.options import Environment, SettingsGroup
from swcctl.runtime.reads import Observation
from swcctl.runtime.store import Index
from swcctl.runtime.workqueue import WorkQueue
from swcctl.sdk.children import Children, NameTaken
from swcctl.worlds.world import Selection

__all__ = [
    "Address",
    "Advice",
    "After",
    "Cause",
    "Check",
    "Children",
    "Column",
    "Context",
    "Controller",
    "Decision",
    "Duration",
    "Effects",
    "Environment",
    "ExternalSystem",
    "Forbidden",
    "Gauge",
    "Index",
    "InputError",
    "Key",
    "Kind",
    "Listen",
    "NameTaken",
    "Object",
    "Observation",
    "Pending",
    "Retry",
    "Selection",
    "SettingsGroup",
    "Shape",
    "Sink",
    "Source",
    "Tasks",
    "Undecodable",
    "Verdict",
    "View",
    "WorkQueue",
    "WorldError",
    "ascii_name",
]

"""Running a node until it is told to stop."""

import logging
import os
import re
import signal
import sys
import time
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import NameValidationException, ParameterException
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import LoggingSeverity, get_logger_effective_level, set_logger_level
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.waitable import Waitable

from satpose_ros.errors import SatposeError

# For timers that must run while simulated time stands still.
STEADY = Clock(clock_type=ClockType.STEADY_TIME)
THROTTLED = {"throttle_duration_sec": 10, "throttle_time_source_type": STEADY}
_EVENTS_EVERY_S = 0.5


class Executor(SingleThreadedExecutor):
    """rclpy builds its wait set anew, twice for each message, and most of that is the publishers' QoS events.

    Those only give warnings, and stay pending until they are taken, so few wait sets need to hold them.
    """

    def __init__(self) -> None:
        super().__init__()
        self._due_at: dict[Waitable, float] = {}

    def can_execute(self, entity: Any) -> bool:
        if isinstance(entity, Waitable):
            if (now := time.monotonic()) < self._due_at.get(entity, 0):
                return False
            self._due_at[entity] = now + _EVENTS_EVERY_S
        return super().can_execute(entity)


class _ToNodeLog(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy lets each line of code log at one severity only.
        if record.levelno >= logging.ERROR:
            self._logger.error(self.format(record))
        elif record.levelno >= logging.WARNING:
            self._logger.warning(self.format(record))
        else:
            self._logger.info(self.format(record))


def forward_logging(node: Node) -> None:
    """Send what the library logs through Python to the node's log, and so to `/rosout`."""
    library = logging.getLogger("satpose_ros")
    library.handlers, library.propagate = [_ToNodeLog(node)], False
    library.setLevel(logging.INFO)


def run_node(make_node: Callable[[], Node]) -> None:
    """Exit with 0 on Ctrl-C or SIGTERM, and with one line and 1 on a fault that the user can mend."""
    node, starting, stopping = None, True, False

    def stop(*_: object) -> None:
        nonlocal stopping
        stopping = True
        # A first start must not make the user wait for the compiler, and an exception inside that can
        # corrupt its memory. Nothing is left half written.
        if starting:
            os._exit(0)

    try:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        _init()
        node, starting = make_node(), False
        executor = Executor()
        executor.add_node(node)
        while not stopping:
            executor.spin_once(timeout_sec=0.1)
    except (SatposeError, ParameterException, NameValidationException) as error:
        sys.exit(f"satpose: {' '.join(str(error).split())}")
    finally:
        starting = False
        if node:
            node.destroy_node()
        rclpy.try_shutdown()


def _init() -> None:
    # rcl would log a fault in the arguments as well as raise it.
    set_logger_level("rcl", LoggingSeverity.FATAL)
    try:
        # rclpy's own handlers close the context under a thread that may still be publishing.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        cause = re.sub(r"^failed to initialize rcl: |, at \S+:\d+", "", str(error))
        raise SatposeError(f"bad ROS arguments: {cause}") from error
    except UnicodeError as error:
        raise SatposeError(
            f"bad ROS arguments: they and the parameter files must be UTF-8 ({error})"
        ) from error
    if get_logger_effective_level("rcl") == LoggingSeverity.FATAL:
        set_logger_level("rcl", LoggingSeverity.UNSET)

"""A lifecycle node that outlives a request which its state does not allow."""

from collections.abc import Callable
from functools import partial

from lifecycle_msgs.srv import ChangeState
from rclpy.lifecycle import LifecycleNode


class ManagedNode(LifecycleNode):
    """rclpy's own service raises on such a request, and the exception ends the executor."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        (service,) = (one for one in self.services if one.srv_type is ChangeState)
        service.callback = partial(self._change_state, service.callback)

    def _change_state(
        self,
        change: Callable[..., ChangeState.Response],
        request: ChangeState.Request,
        response: ChangeState.Response,
    ) -> ChangeState.Response:
        try:
            return change(request, response)
        except RuntimeError:
            wanted = request.transition.label or request.transition.id
            self.get_logger().warning(f"transition {wanted} is refused: the node's state does not allow it")
            response.success = False
            return response

"""A ROS 2 node that labels the newest frame on `points`.

It publishes the frame on `points_labelled`, and its objects on `detections`. Copy this file and
pointserve/client.py into one folder on the robot, then:

    python3 ros2_node.py --ros-args -r points:=/camera/depth/points -p url:=http://server:8000

Only `main` needs ROS.
"""

from __future__ import annotations

import array
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from client import Client, ClientError, labelled_fields

Json = dict[str, Any]
PARAMETERS = ("url", "api_key", "model", "mode", "up", "unit")


class Labeller:
    """From a `PointCloud2` to the attributes of the two messages that answer it."""

    def __init__(self, parameters: Json, warn: Callable[[str], object]) -> None:
        self.options = {name: text for name, text in parameters.items() if text}
        url = self.options.pop("url", "http://localhost:8000")
        key = self.options.pop("api_key", os.environ.get("POINTSERVE_API_KEY"))
        self.client, self.warn = Client(url, key, timeout=5), warn

    def label(self, frame: Any) -> tuple[Json, Json] | None:
        """None, after a warning, if there is no answer: that is not the same as no objects."""
        stamp = frame.header.stamp
        answer = {"mode": "scene", "labels": np.empty(0, np.int32), "segments": []}
        try:
            if frame.width * frame.height:
                request_id = f"{stamp.sec}.{stamp.nanosec:09d}"
                answer = self.client.segment(frame, request_id, **self.options)
            cloud = labelled_fields(frame, answer["labels"], answer["segments"])
        except (ClientError, ValueError) as error:
            self.warn(str(error))
            return None
        header = {
            "stamp": {"sec": stamp.sec, "nanosec": stamp.nanosec},
            "frame_id": frame.header.frame_id,
        }
        found = [detection(header, label, thing) for label, thing in objects_of(answer).items()]
        return cloud, {"header": header, "detections": found}


def objects_of(answer: Json) -> dict[int, Json]:
    """By label. A frame that is one object has parts, but it is detected as a whole."""
    if answer["mode"] == "object":
        return {
            0: {**answer["input"], "name": answer["category"], "score": answer["category_score"]}
        }
    segments = enumerate(answer["segments"])
    return {label: s for label, s in segments if s["kind"] == "object" and s["points"]}


def detection(header: Json, label: int, thing: Json) -> Json:
    """A `vision_msgs/Detection3D`. Without an oriented box, it has the axis-aligned one."""
    low, high = np.array(thing["min"]), np.array(thing["max"])
    box = thing.get("box") or {
        "centre": (low + high) / 2,
        "size": high - low,
        "rotation": [0, 0, 0, 1],
    }
    pose = {"position": _vector(box["centre"]), "orientation": _vector(box["rotation"])}
    hypothesis = {"class_id": thing["name"], "score": float(thing["score"])}
    return {
        "header": header,
        "id": str(label),
        "results": [{"hypothesis": hypothesis, "pose": {"pose": pose}}],
        "bbox": {"center": pose, "size": _vector(box["size"])},
    }


def as_typed(name: str, value: Any, arguments: list[str]) -> str:
    """The text of a parameter that ROS has read as YAML, where `y` is true and 007 is 7."""
    if value is None or isinstance(value, str):
        return value or ""
    if not isinstance(value, (int, float)):
        return ",".join(map(str, value))
    if name == "up" and value is True:
        return "y"
    typed = [word.split(":=", 1)[1] for word in arguments if word.startswith(f"{name}:=")]
    return typed[-1] if typed else str(value)


def _vector(values: Any) -> Json:
    return {axis: float(value) for axis, value in zip("xyzw", values)}


def main() -> None:
    import rclpy
    from rcl_interfaces.msg import ParameterDescriptor
    from rclpy.executors import ExternalShutdownException
    from rclpy.qos import QoSProfile, ReliabilityPolicy
    from rosidl_runtime_py import set_message_fields
    from sensor_msgs.msg import PointCloud2, PointField
    from vision_msgs.msg import Detection3DArray

    rclpy.init()
    node = rclpy.create_node("pointserve")
    parameters = {}
    for name in PARAMETERS:
        declared = node.declare_parameter(name, "", ParameterDescriptor(dynamic_typing=True))
        parameters[name] = as_typed(name, declared.value, sys.argv)
    labeller = Labeller(
        parameters, lambda text: node.get_logger().warning(text, throttle_duration_sec=5)
    )
    clouds = node.create_publisher(PointCloud2, "points_labelled", 1)
    detections = node.create_publisher(Detection3DArray, "detections", 1)

    def publish(frame: PointCloud2) -> None:
        if answer := labeller.label(frame):
            cloud, found = answer
            message = Detection3DArray()
            set_message_fields(message, found)
            detections.publish(message)
            cloud["fields"] = [PointField(**field) for field in cloud["fields"]]
            # rclpy checks any other kind of sequence byte by byte.
            cloud["data"] = array.array("B", cloud["data"].tobytes())
            clouds.publish(PointCloud2(**cloud))

    # While `publish` waits for the server, each frame that arrives replaces the one before.
    newest_only = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
    node.create_subscription(PointCloud2, "points", publish, newest_only)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main()

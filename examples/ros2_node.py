"""A ROS 2 node that labels the newest frame on `points` and publishes it on `points_labelled`.

Copy this file and pointserve/client.py into one folder on the robot, then:

    python3 ros2_node.py --ros-args -r points:=/camera/depth/points -p url:=http://server:8000
"""

import array

import rclpy
from client import Client, ClientError, labelled_fields
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import PointCloud2, PointField


class Labeller(Node):
    def __init__(self) -> None:
        super().__init__("pointserve")
        url, key, up = (
            self.declare_parameter(name, default).value
            for name, default in [("url", "http://localhost:8000"), ("api_key", ""), ("up", "")]
        )
        self.pointserve, self.up = Client(url, key, timeout=5), up or None
        self.labelled = self.create_publisher(PointCloud2, "points_labelled", 1)
        # While `label` waits for the server, each frame that arrives replaces the one before.
        newest_only = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        self.create_subscription(PointCloud2, "points", self.label, newest_only)

    def label(self, frame: PointCloud2) -> None:
        stamp = f"{frame.header.stamp.sec}.{frame.header.stamp.nanosec:09d}"
        try:
            answer = self.pointserve.segment(frame, request_id=stamp, up=self.up)
        except ClientError as error:
            self.get_logger().warning(str(error), throttle_duration_sec=5)
            return
        message = labelled_fields(frame, answer["labels"])
        message["fields"] = [PointField(**field) for field in message["fields"]]
        # rclpy checks any other kind of sequence byte by byte.
        message["data"] = array.array("B", message["data"].tobytes())
        self.labelled.publish(PointCloud2(**message))


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(Labeller())

"""Real ROS message types, from rosbags."""

import numpy as np
from rosbags.typesys import Stores, get_typestore
from support import CHAIR

ROS = get_typestore(Stores.ROS2_JAZZY)
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
PointField = ROS.types["sensor_msgs/msg/PointField"]
_CODES = {PointField.INT32: "i4", PointField.UINT32: "u4", PointField.FLOAT32: "f4"}


def over_the_wire(**attributes):
    message = ROS.types[POINT_CLOUD](**attributes)
    return ROS.deserialize_cdr(ROS.serialize_cdr(message, POINT_CLOUD), POINT_CLOUD)


def frame(points=CHAIR, order="<", row_padding=0, second=17):
    """Rows of 64 points of 32 bytes, with z before x and y."""
    offsets = {"x": 12, "y": 16, "z": 4, "intensity": 24, "rgb": 28}
    layout = {"names": [*offsets], "offsets": [*offsets.values()], "formats": [f"{order}f4"] * 5}
    rows = np.zeros(len(points), np.dtype(layout | {"itemsize": 32}))
    rows["x"], rows["y"], rows["z"], rows["intensity"] = *points.T, np.arange(len(points))
    rows["rgb"] = np.uint32(0x010203).view(np.float32)
    data = np.pad(rows.view(np.uint8).reshape(-1, 64 * 32), [(0, 0), (0, row_padding)])
    stamp = ROS.types["builtin_interfaces/msg/Time"](sec=second, nanosec=5)
    return over_the_wire(
        header=ROS.types["std_msgs/msg/Header"](stamp, "camera"),
        height=len(data),
        width=64,
        fields=[PointField(name, at, PointField.FLOAT32, 1) for name, at in offsets.items()],
        is_bigendian=order == ">",
        point_step=32,
        row_step=data.shape[1],
        data=data.ravel(),
        is_dense=True,
    )


def values_of(message, name):
    (field,) = (field for field in message.fields if field.name == name)
    kind = "<>"[message.is_bigendian] + _CODES[field.datatype]
    count = message.width * message.height
    return np.ndarray(count, kind, message.data[field.offset :], strides=message.point_step)

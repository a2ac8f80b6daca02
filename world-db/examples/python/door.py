"""Use Myriad's world database from Python, with no generated code.

Start `myriad dev`, then:

    pip install -r requirements.txt
    python door.py [HOST:PORT [KEYS]]

A cluster that has keys needs KEYS: the folder from `myriad keys` that holds tool/.
"""

import sys
import time
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

SERVICE = "myriad.world.v1.WorldService"
DOOR = 2**63 + 1
DOORS_LAYER = 1 << 9
TIMEOUT_SECONDS = 5


def connect(address: str, keys: Path | None) -> grpc.Channel:
    """Open a channel, with mutual TLS if there are keys."""
    if keys is None:
        return grpc.insecure_channel(address)
    credentials = grpc.ssl_channel_credentials(
        root_certificates=(keys / "tool/ca.pem").read_bytes(),
        private_key=(keys / "tool/key.pem").read_bytes(),
        certificate_chain=(keys / "tool/cert.pem").read_bytes(),
    )
    # A certificate names its server's role, whatever its address.
    role = ("grpc.ssl_target_name_override", "world-server.myriad.internal")
    return grpc.secure_channel(address, credentials, [role])


class World:
    """The World service, whose messages are learned by reflection."""

    def __init__(self, channel: grpc.Channel) -> None:
        self._channel = channel
        pool = DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
        self._service = pool.FindServiceByName(SERVICE)

    def call(self, name: str, **fields: object) -> Any:
        """Call a unary method with the fields of its request."""
        method = self._service.FindMethodByName(name)
        request = GetMessageClass(method.input_type)
        stub = self._channel.unary_unary(
            f"/{SERVICE}/{name}",
            request_serializer=request.SerializeToString,
            response_deserializer=GetMessageClass(method.output_type).FromString,
        )
        return stub(request(**fields), timeout=TIMEOUT_SECONDS)


def door(yaw_degrees: float) -> dict[str, object]:
    """Return a door, 1 m wide and 2 m high, that swings about its edge."""
    return {
        "pose": {"position": {"x": 10, "z": 20}, "yaw_degrees": yaw_degrees},
        "solid": {
            "box_half_extents": {"x": 0.05, "y": 1, "z": 0.5},
            "center": {"y": 1, "z": 0.5},
        },
        "layers": DOORS_LAYER,
    }


def shoot(world: World, time_us: int | None = None) -> str:
    """Shoot through the doorway, now or in the past, and say what happened."""
    reply = world.call(
        "Query",
        raycast={
            "origin": {"y": 1, "z": 20.5},
            "direction": {"x": 1},
            "max_distance": 50,
        },
        filter={"layers": DOORS_LAYER},
        when={"time_us": time_us},
    )
    return f"hit at {reply.hits[0].distance:.2f} m" if reply.hits else "miss"


def main(address: str = "127.0.0.1:7400", keys: str | None = None) -> None:
    """Open a door, and shoot at it before and after."""
    with connect(address, Path(keys) if keys else None) as channel:
        check = health_pb2.HealthCheckRequest(service=SERVICE)
        stub: Any = health_pb2_grpc.HealthStub(channel)
        health = stub.Check(check, TIMEOUT_SECONDS)
        print("health:", health.ServingStatus.Name(health.status))

        world = World(channel)
        closed = {"version": world.call("Put", id=DOOR, object=door(0)).version}
        print("closed:", shoot(world))
        time.sleep(0.1)
        before = world.call("Describe").now_us

        world.call("Put", id=DOOR, object=door(90), condition=closed)
        print("open:", shoot(world))
        print("rewound:", shoot(world, before))

        try:
            world.call("Put", id=DOOR, object=door(45), condition=closed)
        except grpc.RpcError as error:
            print("stale write:", error.code().name)
        world.call("Delete", id=DOOR)


if __name__ == "__main__":
    main(*sys.argv[1:3])

"""A Ray cluster of two nodes that talks only to loopback."""

import os
from contextlib import contextmanager
from unittest import mock

from playsmith.envs.remote import _join


@contextmanager
def two_nodes():
    """Gives the cluster and the node that is not its head."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 80 * 2**20}
    quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    head = node | {"include_dashboard": False, "no_monitor": True, "_system_config": quick}
    # That server asks the clouds' metadata services where it is, even with usage reports off.
    with mock.patch("ray._private.node.Node.start_api_server"):
        cluster = Cluster(initialize_head=True, head_node_args=head)
    try:
        _join(cluster.address)  # now, or it might attach to the node that a test will kill
        yield cluster, cluster.add_node(**node)
    finally:
        ray.shutdown()
        cluster.shutdown()

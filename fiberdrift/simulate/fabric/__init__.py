"""A simulated cluster's counters, light levels and logs, in their real formats. It shares no logic with the assessment.

>>> from datetime import UTC, datetime
>>> from fiberdrift.simulate.fabric.cluster import make_cluster
>>> from fiberdrift.simulate.fabric.network import Network
>>> from fiberdrift.simulate.fabric.reports import counter_files
>>> network = Network(make_cluster(hosts=4, rails=2), datetime(2026, 3, 2, tzinfo=UTC))
>>> network.dirty(network.cluster.cables[0], fiber=11, loss_db=0.8, reflection_penalty_db=2.0)
>>> network.advance(30)
>>> [poll.device for file in counter_files(network) for poll in file.messages()][:2]
['gpu-001', 'gpu-002']
"""

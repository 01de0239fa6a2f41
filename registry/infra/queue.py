"""The Celery application. A message holds a job's id and nothing else: the row is the truth."""

import socket
import sys
from typing import Any

from celery import Celery
from django.conf import settings

from registry.infra import links

RUN_JOB = "nullguard.run_job"
LOOKUPS_QUEUE = "lookups"
MARKS_QUEUE = "marks"
# Marks in the diffusion mode.
GPU_QUEUE = "gpu"
QUEUES = (LOOKUPS_QUEUE, MARKS_QUEUE, GPU_QUEUE)
# Notices within minutes that a broker's machine has vanished, where the system takes hours.
KEEPALIVE = {socket.TCP_KEEPIDLE: 30, socket.TCP_KEEPINTVL: 5} if sys.platform == "linux" else {}


def _configuration() -> dict[str, Any]:
    return {
        "accept_content": ["json"],
        **links.broker_options(settings.BROKER_URL or "localhost"),
        "broker_transport": None if settings.BROKER_URL else "registry.infra.broker:Transport",
        # A worker waits for its broker for ever. A sender gives up at once, and the sweeper
        # sends the message again.
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "broker_channel_error_retry": True,
        "broker_connection_timeout": 3,
        "broker_transport_options": {
            "max_retries": 0,
            "socket_connect_timeout": 3,
            "socket_timeout": 10,
            "socket_keepalive": True,
            "socket_keepalive_options": KEEPALIVE,
        },
        "task_publish_retry_policy": {"max_retries": 1, "interval_start": 0},
        # A worker that is busy with a job cannot answer the broker's heartbeats.
        "broker_heartbeat": 0,
        # Together these keep a busy worker from holding a message that an idle one could take.
        "task_acks_late": True,
        # From Redis a worker fetches only when it is free anyway, and a limit does harm: an
        # acknowledgement that fails in an outage would use the limit up for good.
        "worker_prefetch_multiplier": 0 if settings.BROKER_URL.startswith("redis") else 1,
        "task_ignore_result": True,
        "worker_cancel_long_running_tasks_on_connection_loss": False,
        "worker_enable_remote_control": False,
    }


app = Celery("nullguard", fixups=[])
app.add_defaults(_configuration)

"""The Celery application. A message holds a job's id and nothing else: the row is the truth."""

from celery import Celery

RUN_JOB = "nullguard.run_job"
# Workers take from each queue in turn, so a large batch of marks does not hold up a lookup.
MARKS_QUEUE = "marks"
LOOKUPS_QUEUE = "lookups"
QUEUES = (LOOKUPS_QUEUE, MARKS_QUEUE)

app = Celery("nullguard", fixups=[])
app.conf.update(
    accept_content=["json"],
    broker_connection_retry_on_startup=True,
    broker_transport="registry.broker:Transport",
    broker_url="localhost",
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=1,
)

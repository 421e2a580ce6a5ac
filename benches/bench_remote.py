"""write_images from a web server and within a bucket, with equally many connections for all.

The script checks no picture, so fasttfr checks only their structure. It writes a file for each
core, and so does fasttfr. The servers run on the same cores.
"""

import inputs
import servers
from harness import CORES, Contestant

from fasttfr._storage.files import CONNECTIONS

COUNT = 5000
ALIKE = {"workers": CORES, "shards": CORES, "check": "structure"}
THREADS = CONNECTIONS // CORES


def test_from_the_web(race, out, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    pattern = inputs.photographs(COUNT)
    with servers.serving(servers.web, pattern) as url:
        urls = [f"{url}/{name}" for name in servers.files_of(pattern)]
        ours = Contestant("ours.write_images", pattern=urls, out=out, **ALIKE)
        plain = Contestant("ours.write_images", pattern=urls, out=out)
        script = Contestant("tf_remote.from_web", CORES, urls=urls, threads=THREADS, out=out)
        contestants = {"fasttfr": ours, "fasttfr, by default": plain, "threads and tf.io": script}
        race.run("5,000 photographs from the web, at 30 ms", "images/s", COUNT, contestants, 5)
    race.note("against threads and tf.io", ours.over(script), floor=1)
    race.note("by default, against threads and tf.io", plain.over(script))


def test_within_a_bucket(race, out, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with servers.serving(servers.s3, inputs.photographs(COUNT)) as url:
        store = {"endpoint": url, "bucket": servers.BUCKET}
        ours = Contestant("ours_remote.within_s3", **store, **ALIKE)
        script = Contestant("tf_remote.within_s3", CORES, **store, threads=THREADS, out=out)
        contestants = {"fasttfr": ours, "boto3, threads and tf.io": script}
        race.run("5,000 photographs from and to S3", "images/s", COUNT, contestants, 3)
    race.note("against boto3, threads and tf.io", ours.over(script), floor=1)

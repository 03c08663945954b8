"""Asks TensorFlow Serving for poses over REST: `python rest_client.py HOST:8501 PICTURE...`."""

import base64
import json
import sys
import urllib.request
from pathlib import Path

address, *pictures = sys.argv[1:]
encoded = (base64.b64encode(Path(picture).read_bytes()).decode() for picture in pictures)
body = {"instances": [{"image_bytes": {"b64": text}} for text in encoded]}
url = f"http://{address}/v1/models/pose:predict"
request = urllib.request.Request(
    url, json.dumps(body).encode(), {"Content-Type": "application/json"}
)
with urllib.request.urlopen(request, timeout=60) as response:
    for pose in json.load(response)["predictions"]:
        print(json.dumps({name: pose[name] for name in ("found", "keypoints", "scores")}))

"""Call a running service, with the standard library alone: python serve/client.py [URL]"""

import json
import os
import sys
import time
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def predict(url: str, inputs: list[dict[str, Any]], retries: int = 5) -> Any:
    """Predicting changes nothing, so a request that meets overload or a lost replica is safe to repeat."""
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("ABSA_RAY_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    request = Request(f"{url}/v1/predict", json.dumps({"inputs": inputs}).encode(), headers)
    try:
        with urlopen(request, timeout=60) as response:
            return json.load(response)
    except HTTPError as error:
        if not retries or (error.code != 429 and error.code < 500):
            raise RuntimeError(f"{error.code}: {error.read().decode()}") from None
        time.sleep(float(error.headers.get("Retry-After", 1)))
        return predict(url, inputs, retries - 1)


if __name__ == "__main__":
    answer = predict(
        sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000",
        [
            {"text": "Great food but the service was dreadful", "aspects": ["food", "service"]},
            {"text": "The battery dies by noon, but I love the screen.", "aspects": ["battery", "screen"]},
        ],
    )
    print(answer["model"], answer["version"])
    for output in answer["outputs"]:
        for aspect in output["aspects"]:
            print(f"{aspect['term']:10} {aspect.get('label') or aspect['error']}")

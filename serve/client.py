"""Call a running service, with the standard library alone: python serve/client.py [URL]"""

import json
import os
import sys
import time
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def predict(url: str, inputs: list[dict[str, Any]], retries: int = 8) -> Any:
    """Predicting changes nothing, so it is safe to repeat after overload, a lost replica or a lost connection."""
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("ABSA_RAY_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    request = Request(f"{url}/v1/predict", json.dumps({"inputs": inputs}).encode(), headers)
    for attempt in range(retries + 1):
        try:
            with urlopen(request, timeout=60) as response:
                return json.load(response)
        except HTTPError as error:
            failure = f"{error.code}: {error.read().decode()}"
            if error.code < 500 and error.code not in (408, 429):
                break
        except (OSError, HTTPException) as error:  # refused, reset, cut short or timed out
            failure = f"{url}: {error}"
        if attempt < retries:
            time.sleep(min(2**attempt, 10))  # in all about a minute, which a restart may take
    raise RuntimeError(failure)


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

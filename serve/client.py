"""A client for a running service that needs only the standard library. Usage: python serve/client.py [URL]"""

import json
import os
import sys
import time
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def predict(url: str, inputs: list[dict[str, Any]], retries: int = 8) -> Any:
    """Return the service's response for `inputs`, retrying after an overload, a lost replica or a lost connection.

    Retrying is safe because a prediction changes nothing on the server.
    """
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
        except (OSError, HTTPException) as error:  # the connection was refused, reset or cut short, or timed out
            failure = f"{url}: {error}"
        if attempt < retries:
            time.sleep(min(2**attempt, 10))  # the waits add up to about a minute, long enough for a restart
    raise RuntimeError(failure)


if __name__ == "__main__":
    result = predict(
        sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000",
        [
            {"text": "Great food but the service was dreadful", "aspects": ["food", "service"]},
            {"text": "The battery dies by noon, but I love the screen.", "aspects": ["battery", "screen"]},
        ],
    )
    print(result["model"], result["version"])
    for output in result["outputs"]:
        for aspect in output["aspects"]:
            print(f"{aspect['term']:10} {aspect.get('label') or aspect['error']}")

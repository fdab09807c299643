"""Schemathesis's hooks. The schema cannot say that only some models take an input without aspects."""

import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    body = case.body
    if not isinstance(body, dict) or not isinstance(body.get("inputs"), list):
        return
    unnamed = any(isinstance(record, dict) and record.get("aspects") is None for record in body["inputs"])
    if unnamed and body.get("model") in (None, "gdd", "dmmn"):
        body["model"] = "extractor"

"""Schemathesis's hooks. The schema cannot say that only some models take topics, or an input without aspects."""

import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    body = case.body
    if not isinstance(body, dict) or not isinstance(body.get("inputs"), list):
        return
    unnamed = any(isinstance(record, dict) and record.get("aspects") is None for record in body["inputs"])
    if (unnamed or body.get("topics")) and body.get("model") in (None, "gdd", "dmmn", "grades"):
        body["model"] = "extractor"

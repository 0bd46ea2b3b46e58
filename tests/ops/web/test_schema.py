"""schemathesis against the OpenAPI document that the service itself serves."""

from itertools import product

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import checks

from tests.pictures import jpeg
from tests.services import new_photo

checks.load_all_checks()
# Not positive_data_acceptance: no schema can say which bytes are a picture, or which ids exist.
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
FEW = settings(
    max_examples=8,
    deadline=None,
    derandomize=True,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


@pytest.fixture(scope="module")
def api(http, site):
    schema = schemathesis.openapi.from_dict(http.get("/openapi.json").json())
    schema.config.update(base_url=site.address)
    return schema


def check(case, site):
    response = case.call(headers={"Authorization": f"Bearer {site.token}"})
    # `similar` says 503 until the collection is described, which is its documented answer.
    is_postponed = response.status_code == 503 and response.json()["error"]["code"] == "not_ready"
    case.validate_response(response, checks=CHECKS[is_postponed:])
    return response


def test_generated_requests_get_documented_answers(api, site):
    operations = [each.ok() for each in api.get_all_operations()]
    assert len(operations) > 15
    for operation, mode in product(operations, schemathesis.GenerationMode):

        @FEW
        @given(case=operation.as_strategy(generation_mode=mode))
        def check_generated(case):
            check(case, site)

        if mode.is_positive or operation.body or operation.query or operation.path_parameters:
            check_generated()


def test_answers_about_real_pictures_fit_the_schema(api, site, add):
    """Random bytes are no picture and random ids name none, so generated requests never get this far."""
    image = jpeg(new_photo())
    entry = add(image, key="a", metadata='{"any": [1]}')
    add(image, key="b")
    for path in ("/v1/images/{id}", "/v1/images/{id}/replicas", "/v1/images/{id}/preview"):
        assert check(api[path]["GET"].Case(path_parameters={"id": entry["id"]}), site).status_code == 200
    for path, body in {
        "/v1/query": {"image": image},
        "/v1/compare": {"image": image, "other": image},
    }.items():
        case = api[path]["POST"].Case(body=body, media_type="multipart/form-data")
        assert check(case, site).status_code == 200

from types import SimpleNamespace

import pytest

from offhook.business.voice.catalogue import sounding_like

SERVICES = [SimpleNamespace(id=name, name=name) for name in ("haircut", "manicure", "blowout")]


@pytest.mark.parametrize(
    ("heard", "services"),
    [
        ("It is for a blow-up.", ("blowout",)),
        ("A maticure, please.", ("manicure",)),
        ("Hair cot.", ("haircut",)),
        ("Not a maticure.", ()),
        ("A pedicure.", ()),
        ("A massage.", ()),
    ],
)
def test_a_service_is_known_by_a_near_miss_and_not_by_another_services_name(heard, services):
    assert sounding_like(heard, SERVICES) == services

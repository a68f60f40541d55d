import offhook


def test_every_exported_name_imports_and_is_what_it_says():
    named = {name: getattr(offhook, name) for name in offhook.__all__ if name != "Approver"}

    assert {"judge", "verify", "open_node", "Node", "Transcript", "Brain"} <= named.keys()
    assert [name for name, value in named.items() if value.__name__ != name] == []
